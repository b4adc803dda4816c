//! Which arrays replay keeps of each step.

use std::borrow::Cow;
use std::ops::Range;

use rlburn_core::{Array, Column, ColumnsRef, End, EnvSpec, Error, Result, Space, Transition, Values};

/// What is kept for now and for next is *observed*: the main observation, then what the policy recorded, and then the
/// environment's columns.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) spec: EnvSpec,
    pub(crate) keeps_main_observation: bool,
    /// Columns of the policy's that are observed.
    pub(crate) recorded: Vec<Column>,
    /// Columns of the policy's that are kept in place of the action.
    pub(crate) action_columns: Vec<Column>,
    env_columns: Vec<Column>,
}

/// The size of one observed array's item, and how many frames it stacks.
#[derive(Clone, Copy)]
pub(crate) struct Stack {
    pub(crate) bytes: usize,
    pub(crate) frames: usize,
}

impl Stack {
    fn of(space: &Space) -> Self {
        Self { bytes: space.bytes(), frames: if let Space::Image { frames, .. } = space { *frames } else { 1 } }
    }
}

/// The bytes of one step.
pub(crate) struct Entry<'a> {
    /// An item of each observed array.
    pub(crate) now: Vec<Cow<'a, [u8]>>,
    pub(crate) next: Vec<Cow<'a, [u8]>>,
    pub(crate) action: Cow<'a, [u8]>,
    pub(crate) reward: f32,
    pub(crate) end: Option<End>,
}

impl Layout {
    /// All that the environment gives, and the action.
    pub(crate) fn of(spec: &EnvSpec) -> Self {
        Self {
            spec: spec.clone(),
            keeps_main_observation: true,
            recorded: Vec::new(),
            action_columns: Vec::new(),
            env_columns: spec.columns(),
        }
    }

    /// The observed arrays that have names.
    pub(crate) fn observed_columns(&self) -> Vec<Column> {
        [&self.recorded[..], &self.env_columns].concat()
    }

    /// One for each observed array.
    pub(crate) fn stacks(&self) -> Vec<Stack> {
        let of_column = |column: &Column| match self.spec.parts.iter().find(|(name, _)| *name == column.name) {
            Some((_, space)) => Stack::of(space),
            None => Stack { bytes: column.bytes(), frames: 1 },
        };
        let main = self.keeps_main_observation.then(|| Stack::of(&self.spec.observation));
        main.into_iter().chain(self.observed_columns().iter().map(of_column)).collect()
    }

    /// The places of the policy's columns among the observed arrays.
    pub(crate) fn recorded_places(&self) -> Range<usize> {
        let start = usize::from(self.keeps_main_observation);
        start..start + self.recorded.len()
    }

    pub(crate) fn action_bytes(&self) -> usize {
        match &self.action_columns[..] {
            [] => self.spec.action.bytes(),
            columns => columns.iter().map(Column::bytes).sum(),
        }
    }

    /// Whether every choice among these stored actions is in range.
    pub(crate) fn has_actions(&self, bytes: &[u8]) -> bool {
        let mut choices = bytes.as_chunks().0.iter().zip(self.spec.action.choices().cycle());
        !self.action_columns.is_empty() || choices.all(|(&choice, count)| u64::from_ne_bytes(choice) < count as u64)
    }

    /// Checks a transition, and picks out what is kept of it. What the policy will record next is not known yet, and
    /// stands as what it recorded now.
    pub(crate) fn entry<'a>(&self, step: Transition<'a>) -> Result<Entry<'a>> {
        let observed = |what: &str, main: Values<'a>, columns: ColumnsRef<'a>| -> Result<Vec<Cow<'a, [u8]>>> {
            let mut items = Vec::with_capacity(1 + self.recorded.len() + self.env_columns.len());
            if self.keeps_main_observation {
                items.push(member(what, main, &self.spec.observation)?.into());
            }
            for column in &self.recorded {
                items.push(item(column, step.recorded)?.into());
            }
            for column in &self.env_columns {
                items.push(item(column, columns)?.into());
            }
            Ok(items)
        };
        let now = observed("observation", step.observation, step.columns)?;
        let next = observed("next observation", step.next_observation, step.next_columns)?;
        let action = match &self.action_columns[..] {
            [] => member("action", step.action, &self.spec.action)?.into(),
            columns => {
                columns.iter().map(|column| item(column, step.recorded)).collect::<Result<Vec<_>>>()?.concat().into()
            }
        };
        Ok(Entry { now, next, action, reward: step.reward, end: step.end })
    }
}

/// The bytes of one member of `space`.
fn member<'a>(what: &str, values: Values<'a>, space: &Space) -> Result<&'a [u8]> {
    let dtype = values.dtype();
    let len = values.as_bytes().len() / dtype.size();
    if (dtype, len) != (space.dtype(), space.elements()) {
        return Err(Error::Invalid(format!("replay keeps {space}, but the {what} has {len} {dtype:?} values")));
    }
    Ok(values.as_bytes())
}

/// The bytes of one item of `column`.
pub(crate) fn item<'a>(column: &Column, columns: ColumnsRef<'a>) -> Result<&'a [u8]> {
    let Column { name, dtype, shape, .. } = column;
    let found = columns.get(name).filter(|values| values.dtype() == *dtype).map(Values::as_bytes);
    let missing =
        || Error::Invalid(format!("replay keeps the column `{name}` of {shape:?} {dtype:?}, but a step lacks it"));
    found.filter(|bytes| bytes.len() == column.bytes()).ok_or_else(missing)
}

/// Shares `bytes` out among item number `index` of each of the `arrays`.
pub(crate) fn scatter<'a>(mut bytes: &[u8], index: usize, arrays: impl IntoIterator<Item = &'a mut Array>) {
    for array in arrays {
        let item = array.item_mut(index).into_bytes();
        let (own, rest) = bytes.split_at(item.len());
        item.copy_from_slice(own);
        bytes = rest;
    }
}
