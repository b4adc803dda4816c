//! Saving a part's state to a stream, and restoring it.
//!
//! A stream is a row of blocks, each a little-endian `u64` length and that many bytes. A part opens its blocks with a
//! section header (its name and the version of its layout), so a reader that is out of step fails at once.
//!
//! A value is stored by the position of its fields, without their names. So each stored layout is a private struct that
//! never changes, named after the version of its section, such as `SlotV1`. A new layout is a new struct.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::settings::to_table;
use crate::{Error, Result};

const DECLINED: &str = "declined";
const ITEMS_PER_BLOCK: usize = 1 << 14;

/// A part that can save everything that changes as it runs.
///
/// `restore` is called on a part built from the same settings, and reads what `save` wrote, in the same order. After an
/// error the part may be half restored, and must be thrown away.
///
/// The default methods decline, so `impl Stateful for MyEnv {}` is enough for a part that cannot save. A run that is
/// restored with such a part is not exact.
pub trait Stateful {
    /// Writes the state.
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section(DECLINED, 1)
    }

    /// Reads the state back.
    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section(DECLINED, 1)?;
        state.decline(std::any::type_name::<Self>());
        Ok(())
    }
}

impl<T: Stateful + ?Sized> Stateful for Box<T> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        (**self).save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        (**self).restore(state)
    }
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::State(cause.to_string())
}

fn as_texts(settings: &impl Serialize) -> BTreeMap<String, String> {
    to_table(settings).into_iter().map(|(key, value)| (key, value.to_string())).collect()
}

/// Where [`Stateful::save`] writes.
pub struct StateWriter<'a> {
    sink: &'a mut dyn Write,
    keeps_bulk: bool,
}

impl<'a> StateWriter<'a> {
    /// Streams into `sink`.
    pub fn new(sink: &'a mut dyn Write) -> Self {
        Self { sink, keeps_bulk: true }
    }

    /// Says whether [`bulk`](Self::bulk) writes its part, as it does at first.
    pub fn set_keeps_bulk(&mut self, keeps_bulk: bool) {
        self.keeps_bulk = keeps_bulk;
    }

    /// Writes a large part that a run can do without, such as replay, unless those are to be left out.
    pub fn bulk(&mut self, part: &dyn Stateful) -> Result<()> {
        let keeps_bulk = self.keeps_bulk;
        self.value(&keeps_bulk)?;
        if keeps_bulk { part.save(self) } else { Ok(()) }
    }

    /// Writes a part's settings by name, so that a part with other settings can refuse the state.
    pub fn settings(&mut self, settings: &impl Serialize) -> Result<()> {
        self.value(&as_texts(settings))
    }

    /// Opens a part's state. Raise `version` whenever what follows changes its layout.
    pub fn section(&mut self, name: &str, version: u32) -> Result<()> {
        self.value(&(name, version))
    }

    /// Writes a small value.
    pub fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.bytes(&postcard::to_stdvec(value).map_err(failure)?)
    }

    /// Writes a long list, block by block, so that there is never a second copy of it.
    pub fn list<T: Serialize>(&mut self, items: &[T]) -> Result<()> {
        self.value(&items.len().div_ceil(ITEMS_PER_BLOCK))?;
        items.chunks(ITEMS_PER_BLOCK).try_for_each(|block| self.value(block))
    }

    /// Writes memory as it is, with no copy.
    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.sink.write_all(&(bytes.len() as u64).to_le_bytes()).map_err(failure)?;
        self.sink.write_all(bytes).map_err(failure)
    }
}

/// Where [`Stateful::restore`] reads.
pub struct StateReader<'a> {
    source: &'a mut dyn Read,
    declined: Vec<&'static str>,
}

impl<'a> StateReader<'a> {
    /// Streams from `source`.
    pub fn new(source: &'a mut dyn Read) -> Self {
        Self { source, declined: Vec::new() }
    }

    /// Opens a part's state and gives its version. Refuses another part's, and a version above `newest`.
    pub fn section(&mut self, name: &str, newest: u32) -> Result<u32> {
        match self.value::<(String, u32)>()? {
            (found, _) if found != name => Err(failure(format!("expected section `{name}`, but found `{found}`"))),
            (_, version) if version > newest => {
                Err(failure(format!("section `{name}` has version {version}; this release reads up to {newest}")))
            }
            (_, version) => Ok(version),
        }
    }

    /// Reads a small value.
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        postcard::from_bytes(&self.bytes()?).map_err(failure)
    }

    /// Reads a long list.
    pub fn list<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.value::<usize>()? {
            items.extend(self.value::<Vec<T>>()?);
        }
        Ok(items)
    }

    /// Reads a value that must equal the restoring part's `own`, such as a size.
    pub fn expect<T: DeserializeOwned + PartialEq + Debug>(&mut self, what: &str, own: &T) -> Result<()> {
        match self.value::<T>()? {
            saved if saved == *own => Ok(()),
            saved => Err(failure(format!("{what} was {saved:?} when saved, but is {own:?} now"))),
        }
    }

    /// Reads settings, and refuses them unless they are the restoring part's `own`, those of the table `table`. A
    /// setting that only one side has is passed over, so that state outlives the adding of one.
    pub fn settings(&mut self, table: &str, own: &impl Serialize) -> Result<()> {
        let saved: BTreeMap<String, String> = self.value()?;
        as_texts(own).iter().try_for_each(|(key, own)| match saved.get(key) {
            Some(saved) if saved != own => {
                Err(Error::setting(&format!("{table}.{key}"), format!("was {saved} when saved, but is {own} now")))
            }
            _ => Ok(()),
        })
    }

    /// Restores a large part, if it was saved, and says whether it was. If not, it counts as declined, under `name`.
    pub fn bulk(&mut self, name: &'static str, part: &mut dyn Stateful) -> Result<bool> {
        let is_there = self.value()?;
        if is_there {
            part.restore(self)?
        } else {
            self.decline(name)
        }
        Ok(is_there)
    }

    /// Reads memory of any length.
    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let length = self.length()?;
        // Grown as the bytes arrive, so that a damaged length cannot claim all memory.
        let mut bytes = Vec::new();
        self.source.take(length).read_to_end(&mut bytes).map_err(failure)?;
        if bytes.len() as u64 == length { Ok(bytes) } else { Err(failure("it ends too early")) }
    }

    /// Reads memory of a known length in place.
    pub fn bytes_into(&mut self, bytes: &mut [u8]) -> Result<()> {
        match self.length()? {
            length if length == bytes.len() as u64 => self.source.read_exact(bytes).map_err(failure),
            length => Err(failure(format!("expected {} bytes, but found {length}", bytes.len()))),
        }
    }

    /// Notes that `what` could not be restored.
    #[doc(hidden)]
    pub fn decline(&mut self, what: &'static str) {
        self.declined.push(what);
    }

    /// The types of the parts so far that had declined to save. Unless it is empty, the restore is not exact.
    pub fn declined(&self) -> &[&'static str] {
        &self.declined
    }

    fn length(&mut self) -> Result<u64> {
        let mut length = [0; 8];
        self.source.read_exact(&mut length).map_err(failure)?;
        Ok(u64::from_le_bytes(length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(name: &str, version: u32) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut state = StateWriter::new(&mut bytes);
        state.section(name, version).and_then(|()| state.value(&(7u64, 0.5f32))).unwrap();
        bytes
    }

    fn read(mut bytes: &[u8]) -> Result<(u64, f32)> {
        let mut state = StateReader::new(&mut bytes);
        state.section("counter", 2)?;
        state.value()
    }

    #[test]
    fn older_versions_open_and_newer_or_foreign_ones_are_named() {
        assert_eq!(read(&saved("counter", 1)).unwrap(), (7, 0.5));
        assert!(read(&saved("counter", 3)).unwrap_err().to_string().contains("version 3"));
        assert!(read(&saved("replay", 1)).unwrap_err().to_string().contains("found `replay`"));
    }

    #[test]
    fn a_stream_cut_anywhere_is_an_error() {
        let bytes = saved("counter", 1);
        assert!((0..bytes.len()).all(|cut| read(&bytes[..cut]).is_err()));
        assert!(read(&[0xff; 16]).is_err());
    }

    #[test]
    fn a_part_that_declines_is_reported() {
        struct Forgetful;
        impl Stateful for Forgetful {}

        let mut bytes = Vec::new();
        Forgetful.save(&mut StateWriter::new(&mut bytes)).unwrap();
        let mut source = &bytes[..];
        let mut state = StateReader::new(&mut source);
        Forgetful.restore(&mut state).unwrap();
        assert!(state.declined()[0].ends_with("Forgetful"));
    }
}
