//! Saved state as a file: eight bytes that name it, a format version, one LZ4 frame, and a CRC-32C of all those.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crc32c::{Crc32cReader, Crc32cWriter};
use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use rlburn_core::{Error, Result, StateReader, StateWriter, Stateful};

use crate::whole_file::write_whole;

const MAGIC: [u8; 8] = *b"rlburnck";
const FORMAT_VERSION: u32 = 1;
const HEADER_BYTES: u64 = 12;
const CHECKSUM_BYTES: u64 = 4;

/// Streams the state of `part` to a file that appears whole or not at all. It is for a runner of your own: a
/// [`Runner`](crate::Runner) keeps its checkpoints in its [`RunFolder`](crate::RunFolder).
pub fn write_checkpoint(path: &Path, part: &dyn Stateful) -> Result<()> {
    write(path, |state| part.save(state))
}

/// Restores `part`, which was built from the same settings as the one that was saved. A damaged file is refused before
/// anything changes. After any other error, throw `part` away.
pub fn read_checkpoint(path: &Path, part: &mut dyn Stateful) -> Result<()> {
    Checkpoint::verify(path)?.read(|state| part.restore(state))
}

fn header() -> Vec<u8> {
    [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat()
}

pub(crate) fn write(path: &Path, save: impl FnOnce(&mut StateWriter) -> Result<()>) -> Result<()> {
    write_whole(path, |file| {
        let mut summed = Crc32cWriter::new(file);
        summed.write_all(&header()).map_err(Error::file(path))?;
        let mut encoder = FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max256KB), &mut summed);
        save(&mut StateWriter::new(&mut encoder)).map_err(|error| in_file(path, error))?;
        encoder.finish().map_err(Error::file(path))?;
        let checksum = summed.crc32c().to_le_bytes();
        summed.write_all(&checksum).map_err(Error::file(path))
    })
}

/// A file that is known to be whole, and of a version that this release reads.
#[derive(Clone, Debug)]
pub(crate) struct Checkpoint {
    path: PathBuf,
    frame_bytes: u64,
}

impl Checkpoint {
    /// Reads the whole file. If it is cut or corrupted, the error is an [`Error::State`].
    pub(crate) fn verify(path: &Path) -> Result<Self> {
        let damaged = |problem| Error::State(format!("{} {problem}", path.display()));
        let mut file = File::open(path).map_err(Error::file(path))?;
        let len = file.metadata().map_err(Error::file(path))?.len();
        let frame_bytes = len.checked_sub(HEADER_BYTES + CHECKSUM_BYTES).ok_or_else(|| damaged("is cut"))?;

        let mut magic = [0; 8];
        let mut version = [0; 4];
        file.read_exact(&mut magic).and_then(|()| file.read_exact(&mut version)).map_err(Error::file(path))?;
        if magic != MAGIC {
            return Err(damaged("does not start as a checkpoint does"));
        }
        // Summed as though it had this release's version, which shows a version that was damaged.
        let mut summed = Crc32cReader::new_with_seed(file, crc32c::crc32c(&header()));
        let mut frame = BufReader::with_capacity(1 << 18, (&mut summed).take(frame_bytes));
        io::copy(&mut frame, &mut io::sink()).map_err(Error::file(path))?;
        let found = summed.crc32c();
        let mut expected = [0; 4];
        summed.read_exact(&mut expected).map_err(Error::file(path))?;
        let version = u32::from_le_bytes(version);
        let is_summed_right = found == u32::from_le_bytes(expected);
        if version > FORMAT_VERSION && !is_summed_right {
            let problem = format!("has format version {version}, and this release reads up to {FORMAT_VERSION}");
            let advice = "use the release that wrote it or, to go on from an earlier checkpoint, move it away";
            return Err(Error::Invalid(format!("{} {problem}: {advice}", path.display())));
        }
        if version != FORMAT_VERSION || !is_summed_right {
            return Err(damaged("is cut or corrupted: its checksum is wrong"));
        }
        Ok(Self { path: path.into(), frame_bytes })
    }

    /// Has `restore` read as much as it likes.
    pub(crate) fn read_start<T>(&self, restore: impl FnOnce(&mut StateReader) -> Result<T>) -> Result<T> {
        restore(&mut StateReader::new(&mut self.decoder()?)).map_err(|error| in_file(&self.path, error))
    }

    /// Has `restore` read all of it.
    pub(crate) fn read<T>(&self, restore: impl FnOnce(&mut StateReader) -> Result<T>) -> Result<T> {
        let mut decoder = self.decoder()?;
        let restored = restore(&mut StateReader::new(&mut decoder)).map_err(|error| in_file(&self.path, error))?;
        match decoder.read(&mut [0]).map_err(Error::file(&self.path))? {
            0 => Ok(restored),
            _ => Err(in_file(&self.path, Error::State("it holds more than the part that read it".into()))),
        }
    }

    fn decoder(&self) -> Result<impl Read> {
        let mut file = File::open(&self.path).map_err(Error::file(&self.path))?;
        file.seek(SeekFrom::Start(HEADER_BYTES)).map_err(Error::file(&self.path))?;
        Ok(FrameDecoder::new(BufReader::new(file.take(self.frame_bytes))))
    }
}

fn in_file(path: &Path, error: Error) -> Error {
    let message = format!("{}: {error}", path.display());
    if error.is_mistake() { Error::Invalid(message) } else { Error::Failed(message) }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rlburn_core::Seed;

    use super::*;

    #[derive(Debug, PartialEq)]
    struct Bytes(Vec<u8>);

    impl Stateful for Bytes {
        fn save(&self, state: &mut StateWriter) -> Result<()> {
            state.bytes(&self.0)
        }

        fn restore(&mut self, state: &mut StateReader) -> Result<()> {
            state.bytes().map(|bytes| self.0 = bytes)
        }
    }

    #[test]
    fn a_flipped_bit_in_the_version_is_damage_and_a_version_that_was_written_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state.ckpt");
        write_checkpoint(&path, &Bytes(vec![1])).unwrap();
        let whole = std::fs::read(&path).unwrap();
        for bit in 0..32 {
            let mut damaged = whole.clone();
            damaged[8 + bit / 8] ^= 1 << (bit % 8);
            std::fs::write(&path, damaged).unwrap();
            assert!(matches!(Checkpoint::verify(&path), Err(Error::State(_))));
        }
        let mut newer = whole[..whole.len() - 4].to_vec();
        newer[8] = 3;
        newer.extend(crc32c::crc32c(&newer).to_le_bytes());
        std::fs::write(&path, newer).unwrap();
        assert!(Checkpoint::verify(&path).unwrap_err().to_string().contains("has format version 3"));
    }

    #[test]
    fn any_state_reads_back_and_any_cut_or_flipped_bit_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut rng) = (folder.path().join("state.ckpt"), Seed::new(0).rng());
        for len in [0, 1, 100, 600_000] {
            let (saved, mut restored) = (Bytes((0..len).map(|_| rng.random_range(0..4)).collect()), Bytes(vec![9]));
            write_checkpoint(&path, &saved).unwrap();
            let whole = std::fs::read(&path).unwrap();
            for _ in 0..100 {
                let (mut damaged, place) = (whole.clone(), rng.random_range(0..whole.len()));
                if rng.random() {
                    damaged.truncate(place)
                } else {
                    damaged[place] ^= 1 << rng.random_range(0..8)
                }
                std::fs::write(&path, damaged).unwrap();
                assert!(read_checkpoint(&path, &mut restored).unwrap_err().to_string().contains("state.ckpt"));
                assert_eq!(restored.0, [9]);
            }
            std::fs::write(&path, whole).unwrap();
            read_checkpoint(&path, &mut restored).unwrap();
            assert!(restored == saved);
        }
    }
}
