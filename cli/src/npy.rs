//! Observations in a NumPy file, read a batch at a time.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use npyz::{DType, Deserialize, NpyHeader, Order, TypeChar, TypeRead};
use rlburn::core::{Array, Dtype, Error, Result, Space};

/// The most values in one file.
const MAX_VALUES: u64 = 1 << 29;

/// The values that are checked at once.
const VALUES_PER_CHECK: usize = 1 << 16;

/// A file whose header has been read.
pub(crate) struct Npy {
    path: PathBuf,
    header: NpyHeader,
    file: File,
}

/// The type of a file's values, and what they become.
#[derive(Clone, Copy)]
enum Decoding {
    Bytes,
    Indices,
    /// Booleans or bytes, as indices.
    Flags,
    F32,
    F64,
    IntegersAsFloats,
}

/// The observations of a file, all of which a network can take.
pub(crate) struct Observations {
    npy: Npy,
    decoding: Decoding,
    /// Where in the file the values start.
    start: u64,
    /// The bytes of one value.
    value_size: usize,
    /// The shape of one observation in the file.
    shape: Vec<usize>,
    has_channels_last: bool,
    len: usize,
}

fn refusal(path: &Path, problem: impl Display) -> Error {
    Error::Invalid(format!("{}: {problem}", path.display()))
}

impl Npy {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => refusal(path, "the file is missing"),
            _ => refusal(path, cause),
        })?;
        let header = NpyHeader::from_reader(&mut file)
            .map_err(|cause| refusal(path, format!("this is not a .npy file ({cause})")))?;
        match header.shape().iter().try_fold(1, |len: u64, side| len.checked_mul(*side)) {
            Some(1..=MAX_VALUES) => Ok(Self { path: path.into(), header, file }),
            _ => Err(refusal(
                path,
                format!("its shape is {:?}, but it must hold 1 to {MAX_VALUES} values", header.shape()),
            )),
        }
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        self.header.shape().iter().map(|&side| side as usize).collect()
    }

    /// Checks all of its values, which must be one member of `space` or a batch of them.
    pub(crate) fn observations(mut self, space: &Space) -> Result<Observations> {
        let mut shape = space.shape();
        let has = |shape: &[usize]| self.shape() == shape || self.shape().get(1..) == Some(shape);
        let has_channels_last =
            matches!(shape[..], [channels, height, width] if !has(&shape) && has(&[height, width, channels]));
        if has_channels_last {
            shape.rotate_left(1);
        } else if !has(&shape) {
            let wanted = if shape.is_empty() { "indices, as [N]".into() } else { format!("{shape:?}") };
            let problem = format!("its shape is {:?}, but the network takes a batch of {wanted}", self.shape());
            return Err(refusal(&self.path, problem));
        }
        let (decoding, value_size) = self.decoding(space)?;
        let values = self.header.len();
        let start = self.make_seekable(values * value_size as u64).map_err(Error::file(&self.path))?;
        let len = values as usize / space.elements();
        let mut observations = Observations { npy: self, decoding, start, value_size, shape, has_channels_last, len };
        observations.check(space).map(|()| observations)
    }

    /// How its values become those of `space`, and the bytes of each.
    fn decoding(&self, space: &Space) -> Result<(Decoding, usize)> {
        let dtype = self.header.dtype();
        let kind = match &dtype {
            DType::Plain(plain) => Some((plain.type_char(), plain.size_field())),
            _ => None,
        };
        match (space.dtype(), kind) {
            (Dtype::U8, Some((TypeChar::Uint, 1))) => Ok((Decoding::Bytes, 1)),
            (Dtype::I64, Some((TypeChar::Int, 8))) => Ok((Decoding::Indices, 8)),
            (Dtype::I64, Some((TypeChar::Bool | TypeChar::Int | TypeChar::Uint, 1)))
                if matches!(space, Space::MultiBinary { .. }) =>
            {
                Ok((Decoding::Flags, 1))
            }
            (Dtype::F32, Some((TypeChar::Float, 4))) => Ok((Decoding::F32, 4)),
            (Dtype::F32, Some((TypeChar::Float, 8))) => Ok((Decoding::F64, 8)),
            (Dtype::F32, Some((TypeChar::Int, 8))) => Ok((Decoding::IntegersAsFloats, 8)),
            (wanted, _) => {
                let wanted = match wanted {
                    Dtype::U8 => "uint8, from 0 to 255",
                    Dtype::I64 => "int64",
                    _ => "float32 or float64",
                };
                Err(refusal(&self.path, format!("its dtype is {}, but the network takes {wanted}", dtype.descr())))
            }
        }
    }

    /// Gives where the values start. Those of a pipe, which can be read only once, first go to a temporary file.
    fn make_seekable(&mut self, bytes: u64) -> io::Result<u64> {
        if self.file.metadata()?.is_file() {
            return self.file.stream_position();
        }
        let pipe = std::mem::replace(&mut self.file, tempfile::tempfile()?);
        io::copy(&mut pipe.take(bytes), &mut self.file).map(|_| 0)
    }
}

impl Observations {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Some of them, each in row-major order, and with the channels of an image first.
    pub(crate) fn read(&mut self, items: Range<usize>) -> Result<Array> {
        let stored = self.read_as_stored(items)?;
        let (true, &[height, width, channels]) = (self.has_channels_last, &self.shape[..]) else { return Ok(stored) };
        let images = stored.values().as_bytes().chunks(height * width * channels);
        let planes =
            images.flat_map(|image| (0..channels).map(move |channel| image[channel..].iter().step_by(channels)));
        Array::from_slice(&[channels, height, width], &Vec::from_iter(planes.flatten().copied()))
    }

    fn read_as_stored(&mut self, items: Range<usize>) -> Result<Array> {
        let elements: usize = self.shape.iter().product();
        let size = self.value_size;
        if self.npy.header.order() == Order::C {
            let bytes = self.read_values(items.start * elements..items.end * elements)?;
            return self.decode(&bytes, &self.shape);
        }
        // NumPy saves a transposed array with the first axis changing fastest, so each element has a run of all items.
        let mut bytes = vec![0; items.len() * elements * size];
        for element in 0..elements {
            let start = self.column_major(element) * self.len;
            let run = self.read_values(start + items.start..start + items.end)?;
            for (item, value) in bytes.chunks_mut(elements * size).zip(run.chunks(size)) {
                item[element * size..][..size].copy_from_slice(value);
            }
        }
        self.decode(&bytes, &self.shape)
    }

    /// The index in column-major order of the element of an observation that has this `index` in row-major order.
    fn column_major(&self, mut index: usize) -> usize {
        let mut transposed = 0;
        for &side in self.shape.iter().rev() {
            transposed = transposed * side + index % side;
            index /= side;
        }
        transposed
    }

    /// Refuses a file that is cut, or that has a value which no member of `space` has.
    fn check(&mut self, space: &Space) -> Result<()> {
        let len = self.npy.header.len() as usize;
        self.read_values(len - 1..len)?;
        // Any byte is a pixel.
        if matches!(self.decoding, Decoding::Bytes) {
            return Ok(());
        }
        if let Space::MultiDiscrete { .. } | Space::MultiBinary { .. } = space {
            return self.check_choices(space);
        }
        for start in (0..len).step_by(VALUES_PER_CHECK) {
            let bytes = self.read_values(start..len.min(start + VALUES_PER_CHECK))?;
            let array = self.decode(&bytes, &[])?;
            let problem = match *space {
                Space::Discrete { count } => {
                    let mut indices = array.values().as_slice::<i64>()?.iter();
                    let stray = indices.find(|index| !(0..count as i64).contains(index));
                    stray.map(|index| format!("it holds {index}, but an observation must be an index below {count}"))
                }
                _ => {
                    let is_finite = array.values().as_slice::<f32>()?.iter().all(|value| value.is_finite());
                    (!is_finite).then(|| "it holds a value that is not finite".into())
                }
            };
            if let Some(problem) = problem {
                return Err(refusal(&self.npy.path, problem));
            }
        }
        Ok(())
    }

    /// Refuses a choice that is out of its own element's range.
    fn check_choices(&mut self, space: &Space) -> Result<()> {
        let per_check = VALUES_PER_CHECK.div_ceil(space.elements());
        for start in (0..self.len).step_by(per_check) {
            let members = self.read(start..self.len.min(start + per_check))?;
            space.check_members(members.values()).map_err(|error| refusal(&self.npy.path, error))?;
        }
        Ok(())
    }

    /// The bytes of these values, counted in the file's order.
    fn read_values(&mut self, values: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; values.len() * self.value_size];
        let place = SeekFrom::Start(self.start + (values.start * self.value_size) as u64);
        let read = self.npy.file.seek(place).and_then(|_| self.npy.file.read_exact(&mut bytes));
        read.map(|()| bytes).map_err(|cause| self.damaged(cause))
    }

    /// An array whose items have this `shape`.
    fn decode(&self, bytes: &[u8], shape: &[usize]) -> Result<Array> {
        match self.decoding {
            Decoding::Bytes => Array::from_slice(shape, bytes),
            Decoding::Indices => Array::from_slice(shape, &self.convert(bytes, |index: i64| index)?),
            Decoding::Flags => Array::from_slice(shape, &Vec::from_iter(bytes.iter().copied().map(i64::from))),
            Decoding::F32 => Array::from_slice(shape, &self.convert(bytes, |value: f32| value)?),
            Decoding::F64 => Array::from_slice(shape, &self.convert(bytes, |value: f64| value as f32)?),
            Decoding::IntegersAsFloats => Array::from_slice(shape, &self.convert(bytes, |value: i64| value as f32)?),
        }
    }

    fn convert<T: Deserialize, U>(&self, bytes: &[u8], convert: impl Fn(T) -> U) -> Result<Vec<U>> {
        let reader = T::reader(&self.npy.header.dtype()).map_err(|cause| self.damaged(cause))?;
        let values = bytes.chunks(self.value_size).map(|value| reader.read_one(value).map(&convert));
        values.collect::<io::Result<_>>().map_err(|cause| self.damaged(cause))
    }

    fn damaged(&self, cause: impl Display) -> Error {
        refusal(&self.npy.path, format!("it is cut or damaged ({cause})"))
    }
}

#[cfg(test)]
mod tests {
    use npyz::{WriteOptions, WriterBuilder};
    use rand::RngExt;
    use rlburn::core::Seed;

    use super::*;

    #[test]
    fn any_shape_reads_back_in_either_order_and_any_damage_is_at_worst_a_refusal() {
        let (file, mut rng) = (tempfile::NamedTempFile::new().unwrap(), Seed::new(0).rng());
        for _ in 0..300 {
            let [count, frames, height, width] = [0; 4].map(|_| rng.random_range(1..4));
            let space = Space::Image { frames, channels: 1, height, width };
            let read = |bytes: &[u8]| {
                std::fs::write(&file, bytes).unwrap();
                Npy::open(file.path())?.observations(&space)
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
            let first = rng.random_range(0..count);
            let found = read(&bytes).unwrap().read(first..count).unwrap();
            assert!(found.values().as_bytes().iter().copied().eq((first * space.elements()) as u8..len as u8));

            let place = rng.random_range(0..bytes.len());
            assert!(read(&bytes[..place]).is_err_and(|error| error.is_mistake()));
            bytes[place] = rng.random();
            assert!(read(&bytes).err().is_none_or(|error| error.is_mistake()));
        }
    }
}
