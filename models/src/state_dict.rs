//! A network's weights as PyTorch would hold them: by name, in its layouts, on the host.

use std::fmt::Display;

use rlburn_core::{Result, StateReader, StateWriter};

/// Named tensors.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StateDict {
    /// No two have one key.
    pub entries: Vec<Entry>,
}

/// One named tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Such as `conv.conv.0.weight`.
    pub key: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// Its elements, in row-major order.
    pub values: Vec<f32>,
}

impl StateDict {
    /// The tensor with this key.
    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// The tensors whose keys start with `prefix`, without it.
    pub fn under(&self, prefix: &str) -> Self {
        let member = |entry: &Entry| Some(Entry { key: entry.key.strip_prefix(prefix)?.into(), ..entry.clone() });
        Self { entries: self.entries.iter().filter_map(member).collect() }
    }

    /// The tensors of several networks, each under its name and a dot.
    pub fn join(named: impl IntoIterator<Item = (impl Display, Self)>) -> Self {
        let mut entries = Vec::new();
        for (name, tensors) in named {
            entries.extend(
                tensors.entries.into_iter().map(|entry| Entry { key: format!("{name}.{}", entry.key), ..entry }),
            );
        }
        Self { entries }
    }

    pub(crate) fn write(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&self.entries.iter().map(|entry| (&entry.key, &entry.shape)).collect::<Vec<_>>())?;
        self.entries.iter().try_for_each(|entry| state.value(&entry.values))
    }

    pub(crate) fn read(state: &mut StateReader) -> Result<Self> {
        let named: Vec<(String, Vec<usize>)> = state.value()?;
        let entries = named.into_iter().map(|(key, shape)| Ok(Entry { key, shape, values: state.value()? }));
        Ok(Self { entries: entries.collect::<Result<_>>()? })
    }
}
