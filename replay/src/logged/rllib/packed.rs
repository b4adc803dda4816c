//! A compressed column or row: base64 of an LZ4 frame of the pickle of a NumPy array.

use std::io::{self, Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lz4_flex::frame::{FrameDecoder, FrameEncoder, FrameInfo};

use crate::pickle::{self, Failure, NumpyArray};

/// The most that a column may take, unpacked.
const MAX_BYTES: u64 = 1 << 29;

/// Whether `text` starts as every LZ4 frame does in base64.
pub(super) fn is_packed(text: &str) -> bool {
    text.starts_with("BCJNG")
}

/// Unpacks the arrays of one column, which share a limit on their size.
#[derive(Default)]
pub(super) struct Unpacker {
    taken: u64,
}

impl Unpacker {
    /// The error is the rest of a sentence about the column.
    pub(super) fn unpack(&mut self, text: &str) -> Result<NumpyArray, String> {
        if text.parse::<f64>().is_ok() {
            return Err("is a number in quotes: write it without them".into());
        }
        let frame = BASE64_STANDARD.decode(text).map_err(|cause| format!("is text, but not base64 ({cause})"))?;
        if let Some(size) = stated_size(&frame).filter(|size| *size > MAX_BYTES) {
            return Err(describe(Failure::TooLarge(size)));
        }
        let mut decoder = FrameDecoder::new(&frame[..]);
        let object = pickle::read_array(&mut decoder, &mut self.taken, MAX_BYTES).map_err(describe)?;
        // Reading on to the end has the frame's checksum checked.
        decoder.read(&mut [0]).map_err(|cause| describe(cause.into()))?;
        NumpyArray::from_pickle(&object)
    }
}

/// The size of a frame's content, which it may state after its magic number and two bytes of flags.
fn stated_size(frame: &[u8]) -> Option<u64> {
    let [0x04, 0x22, 0x4d, 0x18, flags, _, rest @ ..] = frame else { return None };
    rest.first_chunk().filter(|_| flags & 8 != 0).map(|size| u64::from_le_bytes(*size))
}

fn describe(failure: Failure) -> String {
    match failure {
        Failure::TooLarge(bytes) => format!("would unpack to {bytes} bytes, which is past the limit of {MAX_BYTES}"),
        Failure::List => "is the pickle of a Python list or an array of objects: pack one array of numbers".into(),
        Failure::Dict => "is the pickle of a dict, as of a `Dict` space: flatten it to one array".into(),
        Failure::Damaged(cause) => format!("is not a whole LZ4 frame of a pickle ({cause})"),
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
