//! Observations in a NumPy file.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};
use rlburn_core::{Array, Dtype, Error, Result, Space};

/// The most values in one file.
const MOST_VALUES: u64 = 1 << 29;

/// A file whose header has been read.
pub(crate) struct Npy {
    path: PathBuf,
    file: NpyFile<BufReader<File>>,
}

impl Npy {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let refuse = |problem| Error::Invalid(format!("{}: {problem}", path.display()));
        let reader = BufReader::new(File::open(path).map_err(|cause| refuse(cause.to_string()))?);
        let file = NpyFile::new(reader).map_err(|cause| refuse(format!("this is not a .npy file ({cause})")))?;
        match file.shape().iter().try_fold(1, |len: u64, side| len.checked_mul(*side)) {
            Some(1..=MOST_VALUES) => Ok(Self { path: path.into(), file }),
            _ => Err(refuse(format!("its shape is {:?}, but it must hold 1 to {MOST_VALUES} values", file.shape()))),
        }
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        self.file.shape().iter().map(|&side| side as usize).collect()
    }

    /// Its values, which must be one member of `space` or a batch of them.
    pub(crate) fn observations(self, space: &Space) -> Result<Array> {
        let (path, shape, member) = (self.path.clone(), self.shape(), space.shape());
        let refuse = |problem| Error::Invalid(format!("{}: {problem}", path.display()));
        if shape != member && shape.get(1..) != Some(&member[..]) {
            return Err(refuse(format!("its shape is {shape:?}, but the network takes a batch of {member:?}")));
        }
        let (dtype, kind) = (self.file.dtype(), |dtype: &DType| match dtype {
            DType::Plain(plain) => Some((plain.type_char(), plain.size_field())),
            _ => None,
        });
        let damaged = |cause| refuse(format!("it is cut or damaged ({cause})"));
        let floats = match (space.dtype(), kind(&dtype)) {
            (Dtype::U8, Some((TypeChar::Uint, 1))) => {
                return Array::from_slice(&member, &self.read(|byte: u8| byte).map_err(damaged)?);
            }
            (Dtype::I64, Some((TypeChar::Int, 8))) => {
                return Array::from_slice(&member, &self.read(|index: i64| index).map_err(damaged)?);
            }
            (Dtype::F32, Some((TypeChar::Float, 4))) => self.read(|value: f32| value),
            (Dtype::F32, Some((TypeChar::Float, 8))) => self.read(|value: f64| value as f32),
            (Dtype::F32, Some((TypeChar::Int, 8))) => self.read(|value: i64| value as f32),
            (wanted, _) => {
                let wanted = match wanted {
                    Dtype::U8 => "uint8, from 0 to 255",
                    Dtype::I64 => "int64",
                    _ => "float32 or float64",
                };
                return Err(refuse(format!("its dtype is {}, but the network takes {wanted}", dtype.descr())));
            }
        };
        match floats.map_err(damaged)? {
            floats if floats.iter().all(|value| value.is_finite()) => Array::from_slice(&member, &floats),
            _ => Err(refuse("it holds a value that is not finite".into())),
        }
    }

    /// In row-major order. NumPy saves a transposed array in the other.
    fn read<T: Deserialize, U: Copy>(self, convert: impl Fn(T) -> U) -> io::Result<Vec<U>> {
        let axes: Vec<(usize, usize)> =
            self.shape().into_iter().zip(self.file.strides().iter().map(|&stride| stride as usize)).collect();
        let order = self.file.order();
        let values = self.file.data::<T>().map_err(io::Error::other)?.map(|value| value.map(&convert));
        let values = values.collect::<io::Result<Vec<U>>>()?;
        let place = |index: usize| {
            axes.iter()
                .rev()
                .fold((index, 0), |(rest, place), (side, stride)| (rest / side, place + rest % side * stride))
                .1
        };
        Ok(if order == Order::C { values } else { (0..values.len()).map(|index| values[place(index)]).collect() })
    }
}

#[cfg(test)]
mod tests {
    use npyz::{WriteOptions, WriterBuilder};
    use rand::RngExt;
    use rlburn_core::Seed;

    use super::*;

    #[test]
    fn any_shape_reads_back_in_either_order_and_any_damage_is_at_worst_a_refusal() {
        let (file, mut rng) = (tempfile::NamedTempFile::new().unwrap(), Seed::new(0).rng());
        for _ in 0..300 {
            let [count, frames, height, width] = [0; 4].map(|_| rng.random_range(1..4));
            let space = Space::Image { frames, channels: 1, height, width };
            let read = |bytes: &[u8]| {
                std::fs::write(&file, bytes).map(|()| Npy::open(file.path())?.observations(&space)).unwrap()
            };
            let (order, len) = (if rng.random() { Order::C } else { Order::Fortran }, count * space.elements());
            // Each value is its own place in row-major order. In the other, the first axis changes fastest.
            let mut values: Vec<u8> = (0..len as u8).collect();
            let key = |place: usize| (place % width, place / width % height, place / (width * height) % frames);
            if order == Order::Fortran {
                values.sort_by_key(|&place| key(place.into()));
            }
            let (mut bytes, shape) = (Vec::new(), [count, frames, height, width].map(|side| side as u64));
            let mut writer =
                WriteOptions::new().default_dtype().shape(&shape).order(order).writer(&mut bytes).begin_nd().unwrap();
            writer.extend(values).and_then(|()| writer.finish()).unwrap();
            assert!(read(&bytes).unwrap().values().as_bytes().iter().copied().eq(0..len as u8));

            let place = rng.random_range(0..bytes.len());
            assert!(read(&bytes[..place]).is_err_and(|error| error.is_mistake()));
            bytes[place] = rng.random();
            assert!(read(&bytes).err().is_none_or(|error| error.is_mistake()));
        }
    }
}
