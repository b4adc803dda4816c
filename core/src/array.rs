//! Host arrays whose element type is a run-time value, so that one sampler and one replay serve every space.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, StateReader, StateWriter, Stateful};

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dtype {
    /// Pixels.
    U8,
    /// Indices, such as discrete actions.
    I64,
    /// Everything else.
    F32,
}

impl Dtype {
    /// Bytes per element.
    pub fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::I64 => 8,
            Self::F32 => 4,
        }
    }
}

/// A Rust type that has a [`Dtype`].
pub trait Element: bytemuck::Pod {
    /// Its run-time name.
    const DTYPE: Dtype;
}

impl Element for u8 {
    const DTYPE: Dtype = Dtype::U8;
}

impl Element for i64 {
    const DTYPE: Dtype = Dtype::I64;
}

impl Element for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

fn expect<T: Element>(found: Dtype) -> Result<()> {
    if found == T::DTYPE {
        return Ok(());
    }
    Err(Error::Invalid(format!("expected {:?} values, but these are {found:?}", T::DTYPE)))
}

/// Borrowed elements of one type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Values<'a> {
    dtype: Dtype,
    bytes: &'a [u8],
}

impl<'a> Values<'a> {
    /// Borrows a slice.
    pub fn new<T: Element>(values: &'a [T]) -> Self {
        Self { dtype: T::DTYPE, bytes: bytemuck::cast_slice(values) }
    }

    /// The element type.
    pub fn dtype(self) -> Dtype {
        self.dtype
    }

    /// The elements, if they are of type `T`.
    pub fn as_slice<T: Element>(self) -> Result<&'a [T]> {
        expect::<T>(self.dtype).map(|()| bytemuck::cast_slice(self.bytes))
    }

    /// The elements' memory.
    pub fn as_bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// Reads a discrete action or observation, which must be one of `count`.
    pub fn choice(self, count: usize) -> Result<usize> {
        match *self.as_slice::<i64>()? {
            [index] if (0..count as i64).contains(&index) => Ok(index as usize),
            ref other => Err(Error::Invalid(format!("expected one index below {count}, but found {other:?}"))),
        }
    }
}

/// Borrowed elements of one type, to be written.
#[derive(Debug)]
pub struct ValuesMut<'a> {
    dtype: Dtype,
    bytes: &'a mut [u8],
}

impl<'a> ValuesMut<'a> {
    /// Borrows a slice.
    pub fn new<T: Element>(values: &'a mut [T]) -> Self {
        Self { dtype: T::DTYPE, bytes: bytemuck::cast_slice_mut(values) }
    }

    /// Lends the elements for a shorter time.
    pub fn reborrow(&mut self) -> ValuesMut<'_> {
        ValuesMut { dtype: self.dtype, bytes: self.bytes }
    }

    /// The elements as they are now.
    pub fn as_values(&self) -> Values<'_> {
        Values { dtype: self.dtype, bytes: self.bytes }
    }

    /// The elements, if they are of type `T`.
    pub fn into_slice<T: Element>(self) -> Result<&'a mut [T]> {
        expect::<T>(self.dtype).map(|()| bytemuck::cast_slice_mut(self.bytes))
    }

    /// The elements' memory.
    pub fn into_bytes(self) -> &'a mut [u8] {
        self.bytes
    }

    /// Cuts the elements into `count` equal parts.
    pub fn split(self, count: usize) -> impl ExactSizeIterator<Item = ValuesMut<'a>> + Send {
        let part = (self.bytes.len() / self.dtype.size() / count.max(1)).max(1) * self.dtype.size();
        self.bytes.chunks_exact_mut(part).map(move |bytes| ValuesMut { dtype: self.dtype, bytes })
    }

    /// Overwrites the elements with as many of the same type.
    pub fn write<T: Element>(self, values: &[T]) -> Result<()> {
        self.copy_from(Values::new(values))
    }

    /// As [`write`](Self::write), for a type that is known only at run time.
    pub fn copy_from(self, source: Values<'_>) -> Result<()> {
        if source.dtype != self.dtype || source.bytes.len() != self.bytes.len() {
            let describe = |values: Values| format!("{} {:?}", values.bytes.len() / values.dtype.size(), values.dtype);
            let expected = describe(self.as_values());
            let found = describe(source);
            return Err(Error::Invalid(format!("expected {expected} values, but was given {found}")));
        }
        self.bytes.copy_from_slice(source.bytes);
        Ok(())
    }
}

/// A list of items of one shape and type: `[len, ...shape]`. Like a slice, it panics on an index out of range.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    dtype: Dtype,
    shape: Vec<usize>,
    item_bytes: usize,
    len: usize,
    /// Words rather than bytes, so that the memory is aligned for every [`Dtype`].
    words: Vec<u64>,
}

impl Array {
    /// `len` items of the given shape, all zero.
    pub fn zeros(dtype: Dtype, shape: &[usize], len: usize) -> Self {
        let item_bytes = shape.iter().product::<usize>() * dtype.size();
        Self { dtype, shape: shape.to_vec(), item_bytes, len, words: vec![0; (len * item_bytes).div_ceil(8)] }
    }

    /// Copies `values`, which must be a whole number of items of the given shape.
    pub fn from_slice<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        let mut array = Self::zeros(T::DTYPE, shape, values.len() / shape.iter().product::<usize>().max(1));
        array.values_mut().write(values)?;
        Ok(array)
    }

    /// The element type.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// The shape of one item.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no item.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Changes the number of items. New ones are zero.
    pub fn resize(&mut self, len: usize) {
        let kept_bytes = self.len.min(len) * self.item_bytes;
        self.words.truncate(kept_bytes.div_ceil(8));
        bytemuck::cast_slice_mut::<u64, u8>(&mut self.words)[kept_bytes..].fill(0);
        self.words.resize((len * self.item_bytes).div_ceil(8), 0);
        self.len = len;
    }

    /// The elements of a run of items.
    pub fn items(&self, range: Range<usize>) -> Values<'_> {
        let bytes = &bytemuck::cast_slice(&self.words)[..self.len * self.item_bytes];
        Values { dtype: self.dtype, bytes: &bytes[range.start * self.item_bytes..range.end * self.item_bytes] }
    }

    /// The elements of a run of items, to be written.
    pub fn items_mut(&mut self, range: Range<usize>) -> ValuesMut<'_> {
        let bytes = &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len * self.item_bytes];
        ValuesMut { dtype: self.dtype, bytes: &mut bytes[range.start * self.item_bytes..range.end * self.item_bytes] }
    }

    /// The elements of one item.
    pub fn item(&self, index: usize) -> Values<'_> {
        self.items(index..index + 1)
    }

    /// The elements of one item, to be written.
    pub fn item_mut(&mut self, index: usize) -> ValuesMut<'_> {
        self.items_mut(index..index + 1)
    }

    /// All elements.
    pub fn values(&self) -> Values<'_> {
        self.items(0..self.len)
    }

    /// All elements, to be written.
    pub fn values_mut(&mut self) -> ValuesMut<'_> {
        self.items_mut(0..self.len)
    }
}

/// An array is restored into one of the same length and item size.
impl Stateful for Array {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.bytes(self.values().as_bytes())
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.bytes_into(self.values_mut().into_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_whole_rows() {
        let array = Array::from_slice(&[3], &[1f32, 2., 3., 4., 5., 6.]).unwrap();
        assert_eq!(array.len(), 2);
        assert_eq!(array.item(1).as_slice::<f32>().unwrap(), [4., 5., 6.]);
    }

    #[test]
    fn a_wrong_type_or_length_is_an_error_not_a_reinterpretation() {
        let mut array = Array::zeros(Dtype::F32, &[2], 1);
        assert!(array.values().as_slice::<i64>().is_err());
        assert!(array.item_mut(0).write(&[7i64]).is_err());
        assert!(array.item_mut(0).write(&[1f32, 2., 3.]).is_err());
        assert!(Array::from_slice(&[2], &[1u8, 2, 3]).is_err());
    }

    #[test]
    fn growing_after_shrinking_shows_no_old_values() {
        let mut array = Array::from_slice(&[3], &[1u8, 2, 3, 4, 5, 6]).unwrap();
        array.resize(1);
        array.resize(2);
        assert_eq!(array.values().as_bytes(), [1, 2, 3, 0, 0, 0]);
    }

    #[test]
    fn a_choice_must_be_in_range() {
        assert_eq!(Values::new(&[2i64]).choice(3).unwrap(), 2);
        assert!(Values::new(&[3i64]).choice(3).is_err());
        assert!(Values::new(&[-1i64]).choice(3).is_err());
    }
}
