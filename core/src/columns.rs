//! Named arrays that travel beside observations and actions, from an environment or a policy to a loss.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::{Array, Dtype, Error, Result, StateReader, StateWriter, Stateful, Values};

/// A named, typed quantity that an environment gives, or a policy records, at every step.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Column {
    /// Such as `q`.
    pub name: &'static str,
    /// The element type.
    pub dtype: Dtype,
    /// The shape of one step's item.
    pub shape: Vec<usize>,
}

impl Column {
    /// The name of the column that has a byte for each choice of action: 1 if it is legal, and else 0.
    pub const ACTION_MASK: &'static str = "action_mask";

    /// Declares a column.
    pub fn new(name: &'static str, dtype: Dtype, shape: &[usize]) -> Self {
        Self { name, dtype, shape: shape.to_vec() }
    }

    /// Room for `len` items, all zero.
    pub fn zeros(&self, len: usize) -> Array {
        Array::zeros(self.dtype, &self.shape, len)
    }

    /// The bytes of one item.
    pub fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }
}

/// A name that was not known at compile time, as a column's. Each distinct one is kept once, until the process ends.
pub(crate) fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let interned = names.get(name).copied().unwrap_or_else(|| String::from(name).leak());
    names.insert(interned);
    interned
}

/// Arrays of one length, each with a name: rlpyt's `namedarraytuple`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Columns {
    names: Vec<&'static str>,
    arrays: Vec<Array>,
}

impl Columns {
    /// `len` items of each column. They are zero, except that an action mask allows every action.
    pub fn new(columns: &[Column], len: usize) -> Self {
        let names = columns.iter().map(|column| column.name).collect();
        let arrays = columns.iter().map(|column| column.zeros(len)).collect();
        let mut blank = Self { names, arrays };
        if let Some(mask) = blank.get_mut(Column::ACTION_MASK) {
            mask.values_mut().into_bytes().fill(1);
        }
        blank
    }

    /// The column of this name.
    pub fn get(&self, name: &str) -> Option<&Array> {
        self.names.iter().position(|&own| own == name).map(|index| &self.arrays[index])
    }

    /// The column of this name, to be written.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Array> {
        self.names.iter().position(|&own| own == name).map(|index| &mut self.arrays[index])
    }

    /// Every column, in the order in which they were declared, to be written.
    pub fn arrays_mut(&mut self) -> &mut [Array] {
        &mut self.arrays
    }

    /// A run of items of every column.
    pub fn items(&self, items: Range<usize>) -> ColumnsRef<'_> {
        ColumnsRef::new(&self.names, &self.arrays, items)
    }

    /// One item of every column.
    pub fn item(&self, index: usize) -> ColumnsRef<'_> {
        self.items(index..index + 1)
    }

    /// All items of every column.
    pub fn view(&self) -> ColumnsRef<'_> {
        self.items(0..self.arrays.first().map_or(0, Array::len))
    }

    /// Changes the number of items. New ones are zero.
    pub fn resize(&mut self, len: usize) {
        self.arrays.iter_mut().for_each(|array| array.resize(len));
    }

    /// Copies the columns of the same names from `source`, over the items from `start` on.
    pub fn copy_from(&mut self, start: usize, source: ColumnsRef<'_>) -> Result<()> {
        for (name, array) in self.names.iter().zip(&mut self.arrays) {
            array.items_mut(start..start + source.end - source.start).copy_from(source.require(name)?)?;
        }
        Ok(())
    }
}

/// They are restored into columns of the same sizes.
impl Stateful for Columns {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.arrays.iter().try_for_each(|array| array.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.arrays.iter_mut().try_for_each(|array| array.restore(state))
    }
}

/// Borrowed items of some [`Columns`]. The default has no columns.
#[derive(Clone, Copy, Debug, Default)]
pub struct ColumnsRef<'a> {
    names: &'a [&'static str],
    arrays: &'a [Array],
    start: usize,
    end: usize,
}

impl<'a> ColumnsRef<'a> {
    pub(crate) fn new(names: &'a [&'static str], arrays: &'a [Array], items: Range<usize>) -> Self {
        Self { names, arrays, start: items.start, end: items.end }
    }

    /// Each column's name and values.
    pub fn iter(self) -> impl Iterator<Item = (&'static str, Values<'a>)> {
        self.names.iter().zip(self.arrays).map(move |(name, array)| (*name, array.items(self.start..self.end)))
    }

    /// The values of the column of this name.
    pub fn get(self, name: &str) -> Option<Values<'a>> {
        self.iter().find(|(own, _)| *own == name).map(|(_, values)| values)
    }

    /// The values of the column of this name, which must be there.
    pub fn require(self, name: &str) -> Result<Values<'a>> {
        self.get(name).ok_or_else(|| Error::Invalid(format!("the column `{name}` is missing")))
    }

    /// The action mask of item number `index`, if there is such a column.
    pub fn action_mask(self, index: usize) -> Option<&'a [u8]> {
        let place = self.names.iter().position(|name| *name == Column::ACTION_MASK)?;
        Some(self.arrays[place].item(self.start + index).as_bytes())
    }
}

impl PartialEq for ColumnsRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}
