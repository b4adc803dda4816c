//! Saved state as a file: eight bytes that name it, a format version, and one LZ4 frame with checksums.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use rlburn_core::{Error, Result, StateReader, StateWriter, Stateful};

use crate::whole_file::write_whole;

const MAGIC: [u8; 8] = *b"rlburnck";
const FORMAT_VERSION: u32 = 1;

/// Streams the state of `part`, such as a whole [`Runner`](crate::Runner), to a file that appears whole or not at all.
pub fn write_checkpoint(path: &Path, part: &dyn Stateful) -> Result<()> {
    write_whole(path, |file| {
        file.write_all(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat()).map_err(Error::file(path))?;
        let frame = FrameInfo::new().block_size(BlockSize::Max4MB).block_checksums(true);
        let mut encoder = FrameEncoder::with_frame_info(frame, file);
        part.save(&mut StateWriter::new(&mut encoder)).map_err(|error| in_file(path, error))?;
        encoder.try_finish().map_err(Error::file(path))
    })
}

/// Restores `part`, which was built from the same settings as the one that was saved. After an error, throw it away.
pub fn read_checkpoint(path: &Path, part: &mut dyn Stateful) -> Result<()> {
    let mut file = BufReader::new(File::open(path).map_err(Error::file(path))?);
    let (mut magic, mut version) = ([0; 8], [0; 4]);
    file.read_exact(&mut magic).and_then(|()| file.read_exact(&mut version)).map_err(Error::file(path))?;
    if magic != MAGIC {
        return Err(in_file(path, "this is not a checkpoint"));
    }
    let version = u32::from_le_bytes(version);
    if version > FORMAT_VERSION {
        return Err(in_file(
            path,
            format!("it has format version {version}, and this release reads up to {FORMAT_VERSION}"),
        ));
    }
    let mut decoder = FrameDecoder::new(file);
    part.restore(&mut StateReader::new(&mut decoder)).map_err(|error| in_file(path, error))?;
    match io::copy(&mut decoder, &mut io::sink()).map_err(Error::file(path))? {
        0 => Ok(()),
        _ => Err(in_file(path, "it holds more than the part that read it")),
    }
}

fn in_file(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::Failed(format!("{}: {problem}", path.display()))
}
