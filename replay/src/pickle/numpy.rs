//! A NumPy array, from the calls that its pickle describes.

use std::rc::Rc;

use half::f16;

use super::Object::{self, Bytes, Call, Int, Tuple};

/// NumPy's own limit.
const MAX_AXES: usize = 64;

const NOT_AN_ARRAY: &str = "is a pickle, but not of a NumPy array of numbers";

/// A value as JSON or NumPy gives it.
#[derive(Clone, Copy)]
pub(crate) enum Scalar<'a> {
    /// A boolean too.
    Whole(i128),
    Float(f64),
    Text(&'a str),
    /// Such as `null`.
    Other,
}

/// An array of numbers or of strings.
pub(crate) struct NumpyArray {
    pub(crate) shape: Vec<usize>,
    dtype: Dtype,
    /// In row-major order.
    bytes: Rc<Vec<u8>>,
}

impl NumpyArray {
    /// The error is the rest of a sentence about the column.
    pub(crate) fn from_pickle(object: &Object) -> Result<Self, String> {
        let (function, arguments, state) = match object {
            Call { function, arguments, state } => (String::from_utf8_lossy(function), &arguments[..], &state[..]),
            Tuple(_) => return Err("is the pickle of a tuple, as of a `Tuple` space: flatten it to one array".into()),
            _ => return Err(NOT_AN_ARRAY.into()),
        };
        match (function.replace("numpy._core.", "numpy.core.").as_str(), arguments, state) {
            ("numpy.core.multiarray.scalar", [dtype, bytes], _) => Self::new(bytes, dtype, &[]),
            ("numpy.core.multiarray._reconstruct", _, [_, Tuple(shape), dtype, Int(is_fortran), bytes]) => {
                Self::in_order(bytes, dtype, &sizes(shape)?, *is_fortran != 0)
            }
            // Protocol 5. Early releases of Ray have a function of their own for it.
            (
                "numpy.core.numeric._frombuffer" | "ray.cloudpickle.cloudpickle_fast._numpy_frombuffer",
                [bytes, dtype, Tuple(shape), Bytes(order), rest @ ..],
                _,
            ) => match (&order[..], rest) {
                (b"C" | b"F", [] | [Object::None]) => Self::in_order(bytes, dtype, &sizes(shape)?, **order == b"F"),
                (b"K", [Tuple(axes)]) => Self::new(bytes, dtype, &sizes(shape)?)?.transpose(&sizes(axes)?),
                _ => Err(NOT_AN_ARRAY.into()),
            },
            _ => Err(NOT_AN_ARRAY.into()),
        }
    }

    /// In Fortran's order, the first axis changes fastest.
    fn in_order(bytes: &Object, dtype: &Object, shape: &[usize], is_fortran: bool) -> Result<Self, String> {
        if !is_fortran {
            return Self::new(bytes, dtype, shape);
        }
        let axes = Vec::from_iter((0..shape.len()).rev());
        Self::new(bytes, dtype, &Vec::from_iter(axes.iter().map(|&axis| shape[axis])))?.transpose(&axes)
    }

    fn new(bytes: &Object, dtype: &Object, shape: &[usize]) -> Result<Self, String> {
        let dtype = Dtype::from_pickle(dtype)?;
        let bytes = bytes_of(bytes).ok_or(NOT_AN_ARRAY)?;
        // The other sides of an empty array must not overflow either.
        let size = shape.iter().try_fold(dtype.size, |size, side| size.checked_mul(*side.max(&1)));
        if size.map(|size| if shape.contains(&0) { 0 } else { size }) != Some(bytes.len()) {
            let elements = format!("elements of {} bytes", dtype.size);
            return Err(format!("is damaged: it has {} bytes for the shape {shape:?} of {elements}", bytes.len()));
        }
        Ok(Self { shape: shape.into(), dtype, bytes })
    }

    /// As `numpy.transpose`: axis `i` of the result is axis `axes[i]` of this array.
    fn transpose(self, axes: &[usize]) -> Result<Self, String> {
        if axes.len() != self.shape.len() || !(0..axes.len()).all(|axis| axes.contains(&axis)) {
            return Err(format!("is damaged: {axes:?} is no order of the axes of the shape {:?}", self.shape));
        }
        let size = self.dtype.size;
        let stride = |axis: usize| size * self.shape[axis + 1..].iter().product::<usize>();
        // Without the sides of 1, an element takes under two carries on average.
        let moving = axes.iter().rev().filter(|&&axis| self.shape[axis] > 1);
        let moving = Vec::from_iter(moving.map(|&axis| (self.shape[axis], stride(axis))));

        let mut bytes = Vec::with_capacity(self.bytes.len());
        let mut position = vec![0; moving.len()];
        let mut offset = 0;
        while bytes.len() < self.bytes.len() {
            bytes.extend_from_slice(&self.bytes[offset..][..size]);
            for (index, (side, stride)) in position.iter_mut().zip(&moving) {
                *index += 1;
                offset += stride;
                if *index < *side {
                    break;
                }
                *index = 0;
                offset -= side * stride;
            }
        }
        Ok(Self { shape: axes.iter().map(|&axis| self.shape[axis]).collect(), dtype: self.dtype, bytes: bytes.into() })
    }

    /// Whether its elements are strings.
    pub(crate) fn holds_text(&self) -> bool {
        self.dtype.kind == Kind::Text
    }

    /// Shows `visit` each element in row-major order, until it fails.
    pub(crate) fn try_for_each<E>(&self, mut visit: impl FnMut(Scalar<'_>) -> Result<(), E>) -> Result<(), E> {
        let dtype = self.dtype;
        let unused = 64 - 8 * dtype.size.min(8);
        self.bytes.chunks_exact(dtype.size).try_for_each(|bytes| match (dtype.kind, dtype.size) {
            (Kind::Unsigned, _) => visit(Scalar::Whole(dtype.bits(bytes).into())),
            (Kind::Signed, _) => visit(Scalar::Whole(((dtype.bits(bytes) << unused) as i64 >> unused).into())),
            (Kind::Float, 2) => visit(Scalar::Float(f16::from_bits(dtype.bits(bytes) as u16).into())),
            (Kind::Float, 4) => visit(Scalar::Float(f32::from_bits(dtype.bits(bytes) as u32).into())),
            (Kind::Float, _) => visit(Scalar::Float(f64::from_bits(dtype.bits(bytes)))),
            (Kind::Text, _) => {
                let text: Option<String> =
                    bytes.chunks(4).map(|unit| char::from_u32(dtype.bits(unit) as u32)).collect();
                visit(text.as_ref().map_or(Scalar::Other, |text| Scalar::Text(text.trim_end_matches('\0'))))
            }
        })
    }
}

impl Object {
    /// Its value, if it is a number of Python's or of NumPy's.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => self.array().filter(|(_, numbers)| numbers.len() == 1).map(|(_, numbers)| numbers[0]),
        }
    }

    /// Its shape and its elements in row-major order, if it is a NumPy array of numbers.
    pub fn array(&self) -> Option<(Vec<usize>, Vec<f64>)> {
        let array = NumpyArray::from_pickle(self).ok()?;
        let mut numbers = Vec::new();
        let keep = |scalar: Scalar<'_>| {
            numbers.push(match scalar {
                Scalar::Whole(number) => number as f64,
                Scalar::Float(number) => number,
                _ => return Err(()),
            });
            Ok(())
        };
        array.try_for_each(keep).ok().map(|()| (array.shape, numbers))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    /// A boolean too.
    Unsigned,
    Float,
    /// UTF-32, padded with zeros.
    Text,
}

#[derive(Clone, Copy)]
struct Dtype {
    kind: Kind,
    /// The bytes of one element, which are at least 1.
    size: usize,
    is_big_endian: bool,
}

impl Dtype {
    fn from_pickle(object: &Object) -> Result<Self, String> {
        let Call { arguments, state, .. } = object else { return Err(NOT_AN_ARRAY.into()) };
        let ([Bytes(name), ..], [_, Bytes(byte_order), ..]) = (&arguments[..], &state[..]) else {
            return Err(NOT_AN_ARRAY.into());
        };
        let name = String::from_utf8_lossy(&name[..name.len().min(16)]);
        let (kind, size) = match name.split_at_checked(1).map(|(letter, size)| (letter, size.parse::<usize>())) {
            Some(("i", Ok(size @ (1 | 2 | 4 | 8)))) => (Kind::Signed, size),
            Some(("u" | "b", Ok(size @ (1 | 2 | 4 | 8)))) => (Kind::Unsigned, size),
            Some(("f", Ok(size @ (2 | 4 | 8)))) => (Kind::Float, size),
            Some(("U", Ok(characters @ 1..))) => (Kind::Text, characters.saturating_mul(4)),
            _ => {
                return Err(format!("has the dtype `{name}`, and not one of integers, booleans or float16 to float64"));
            }
        };
        Ok(Self { kind, size, is_big_endian: **byte_order == b">" })
    }

    /// At most 8 bytes, as a number.
    fn bits(self, bytes: &[u8]) -> u64 {
        let append = |bits, byte: &u8| bits << 8 | u64::from(*byte);
        if self.is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
    }
}

/// A shape, or an order of axes.
fn sizes(tuple: &[Object]) -> Result<Vec<usize>, &'static str> {
    let size = |object: &Object| if let Int(size) = object { usize::try_from(*size).ok() } else { None };
    tuple.iter().map(size).collect::<Option<_>>().filter(|_| tuple.len() <= MAX_AXES).ok_or(NOT_AN_ARRAY)
}

/// Protocol 2 has no bytes. It writes them as a call that encodes text in Latin-1, or as `bytes()` if there are none.
fn bytes_of(object: &Object) -> Option<Rc<Vec<u8>>> {
    match object {
        Bytes(bytes) => Some(bytes.clone()),
        Call { function, arguments, .. } => match (&function[..], &arguments[..]) {
            (b"_codecs.encode", [Bytes(text), ..]) => {
                let characters = str::from_utf8(text).ok()?.chars();
                characters.map(|character| u8::try_from(character).ok()).collect::<Option<_>>().map(Rc::new)
            }
            (b"__builtin__.bytes" | b"builtins.bytes", []) => Some(Rc::default()),
            _ => None,
        },
        _ => None,
    }
}
