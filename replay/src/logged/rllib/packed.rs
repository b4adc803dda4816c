//! A compressed column: base64 of an LZ4 frame of the pickle of a NumPy array.

use std::io::{self, Read, Write};
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lz4_flex::frame::{FrameDecoder, FrameEncoder, FrameInfo};

use super::pickle::{self, Object};

/// The most that a column may take, unpacked.
const MOST_BYTES: u64 = 1 << 29;

#[derive(Clone, Copy)]
pub(super) enum Number {
    Whole(i128),
    Float(f64),
}

impl Number {
    pub(super) fn as_f64(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as i64 as f64,
            Self::Float(float) => float,
        }
    }
}

pub(super) struct NumpyArray {
    pub(super) shape: Vec<usize>,
    /// NumPy's letter for the type of an element, and the bytes of one.
    dtype: (u8, usize),
    is_big_endian: bool,
    /// Whether the first axis changes fastest, as in an array that was transposed.
    is_fortran: bool,
    bytes: Rc<Vec<u8>>,
}

impl NumpyArray {
    /// In row-major order.
    pub(super) fn numbers(&self) -> impl Iterator<Item = Number> {
        let (kind, size) = self.dtype;
        (0..self.bytes.len() / size).map(move |index| {
            let transpose = |(rest, place), side: &usize| (rest / side, place * side + rest % side);
            let place = if self.is_fortran { self.shape.iter().rev().fold((index, 0), transpose).1 } else { index };
            let (bytes, append) =
                (self.bytes[place * size..][..size].iter(), |bits, byte: &u8| bits << 8 | u64::from(*byte));
            let bits = if self.is_big_endian { bytes.fold(0, append) } else { bytes.rev().fold(0, append) };
            match (kind, 64 - 8 * size) {
                (b'f', 0) => Number::Float(f64::from_bits(bits)),
                (b'f', _) => Number::Float(f32::from_bits(bits as u32).into()),
                (b'i', unused) => Number::Whole(((bits << unused) as i64 >> unused).into()),
                _ => Number::Whole(bits.into()),
            }
        })
    }

    /// The error is the rest of a sentence about the column.
    fn from(object: &Object) -> Result<Self, String> {
        use Object::{Bytes, Call, Int, Text, Tuple};
        let other = || "is a pickle, but not of a NumPy array of numbers".to_string();
        let Call { function, arguments, state } = object else { return Err(other()) };
        let (bytes, dtype, shape, is_fortran) =
            match (function.replace("._core.", ".core.").as_str(), &arguments[..], &state[..]) {
                ("numpy.core.numeric._frombuffer", [Bytes(bytes), dtype, Tuple(shape), Text(order)], _) => {
                    (bytes, dtype, shape, &**order == "F")
                }
                ("numpy.core.multiarray._reconstruct", _, [_, Tuple(shape), dtype, Int(is_fortran), Bytes(bytes)]) => {
                    (bytes, dtype, shape, *is_fortran != 0)
                }
                _ => return Err(other()),
            };
        let Call { arguments, state, .. } = dtype else { return Err(other()) };
        let ([Text(name), ..], [_, Text(byte_order), ..]) = (&arguments[..], &state[..]) else { return Err(other()) };
        let dtype = match *name.as_bytes() {
            [kind @ (b'i' | b'u' | b'b'), size @ (b'1' | b'2' | b'4' | b'8')] | [kind @ b'f', size @ (b'4' | b'8')] => {
                (kind, usize::from(size - b'0'))
            }
            _ => return Err(format!("has the dtype `{name}`, and not one of integers, booleans, float32 or float64")),
        };
        let side = |side: &Object| if let Int(side) = side { usize::try_from(*side).ok() } else { None };
        let shape: Vec<usize> = shape.iter().map(side).collect::<Option<_>>().ok_or_else(other)?;
        if shape.iter().try_fold(dtype.1, |len, side| len.checked_mul(*side)) != Some(bytes.len()) {
            return Err(format!("is damaged: it has {} bytes for the shape {shape:?} of `{name}`", bytes.len()));
        }
        Ok(Self { shape, dtype, is_big_endian: &**byte_order == ">", is_fortran, bytes: bytes.clone() })
    }
}

/// The error is the rest of a sentence about the column.
pub(super) fn unpack(text: &str) -> Result<NumpyArray, String> {
    let frame = BASE64_STANDARD.decode(text).map_err(|cause| format!("is text, but not base64 ({cause})"))?;
    let too_large = |bytes| format!("would unpack to {bytes} bytes, which is past the limit of {MOST_BYTES}");
    // A frame may state its size, after its magic number and two bytes of flags. If not, the pickle in it does.
    if let (Some(flags), Some(size)) = (frame.get(4), frame.get(6..).and_then(|rest| rest.first_chunk()))
        && frame.starts_with(&[0x04, 0x22, 0x4d, 0x18])
        && flags & 8 != 0
        && u64::from_le_bytes(*size) > MOST_BYTES
    {
        return Err(too_large(u64::from_le_bytes(*size)));
    }
    let mut decoder = FrameDecoder::new(&frame[..]);
    let damaged = |cause: io::Error| format!("is not a whole LZ4 frame of a pickle ({cause})");
    match pickle::read(&mut decoder, MOST_BYTES) {
        // Reading on to the end has the frame's checksum checked.
        Ok(object) => decoder.read(&mut [0]).map_err(damaged).and_then(|_| NumpyArray::from(&object)),
        Err(pickle::Failure::TooLarge(bytes)) => Err(too_large(bytes)),
        Err(pickle::Failure::Damaged(cause)) => Err(damaged(cause)),
    }
}

/// Packs an array of `uint8`.
pub(super) fn pack(shape: &[usize], bytes: &[u8]) -> io::Result<String> {
    let pickle = pickle::of_bytes(shape, bytes);
    let mut encoder =
        FrameEncoder::with_frame_info(FrameInfo::new().content_size(Some(pickle.len() as u64)), Vec::new());
    encoder.write_all(&pickle)?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}
