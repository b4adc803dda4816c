//! A column as rows of one shape, however it was written.
//!
//! Packed values keep their own dtype until their shape has been checked, since a byte would take 8 as a float.

use super::element::{Element, Id};
use super::packed::{Unpacker, is_packed};
use crate::pickle::{NumpyArray, Scalar};

/// The most steps on one line. A few megabytes could otherwise unpack to more steps than any memory holds.
const MAX_ROWS: usize = 1 << 24;

/// What a line holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// Each column has a row for each step, as RLlib's `JsonWriter` writes them.
    Batch,
    /// Each column is the row of one step, as Ray Data writes them.
    Step,
}

enum Storage<T> {
    Plain(Vec<T>),
    /// One array, or one for each row.
    Packed(Vec<NumpyArray>),
}

/// A column's values and their shape, before it is known whether its first axis is that of the steps.
pub(super) struct Unpacked<T> {
    name: &'static str,
    shape: Vec<usize>,
    storage: Storage<T>,
}

impl<T> Unpacked<T> {
    pub(super) fn from_plain(name: &'static str, shape: Vec<usize>, values: Vec<T>) -> Self {
        Self { name, shape, storage: Storage::Plain(values) }
    }

    /// After `SampleBatch.compress`, the packed array is one of strings, each of which is a packed row.
    pub(super) fn from_packed(name: &'static str, text: &str) -> Result<Self, String> {
        let array = Unpacker::default().unpack(text).map_err(|problem| format!("column `{name}` {problem}"))?;
        let mut rows = Vec::new();
        let collect = |element: Scalar<'_>| match element {
            Scalar::Text(text) if is_packed(text) => {
                rows.push(text.to_string());
                Ok(())
            }
            _ => Err(()),
        };
        if array.shape.len() == 1 && array.holds_text() && array.try_for_each(collect).is_ok() {
            return Self::from_packed_rows(name, &rows);
        }
        Ok(Self { name, shape: array.shape.clone(), storage: Storage::Packed(vec![array]) })
    }

    pub(super) fn from_packed_rows(name: &'static str, texts: &[String]) -> Result<Self, String> {
        let mut unpacker = Unpacker::default();
        let mut rows: Vec<NumpyArray> = Vec::new();
        for (text, number) in texts.iter().zip(1..) {
            let row =
                unpacker.unpack(text).map_err(|problem| format!("column `{name}`, row {number}: it {problem}"))?;
            if rows.first().is_some_and(|first| first.shape != row.shape) {
                return Err(format!("column `{name}`, row {number}: it is ragged, or unlike row 1"));
            }
            rows.push(row);
        }
        let mut shape = rows.first().map(|first| first.shape.clone()).unwrap_or_default();
        shape.insert(0, rows.len());
        Ok(Self { name, shape, storage: Storage::Packed(rows) })
    }

    /// The layout of a line in which this column has one value for each step.
    pub(super) fn layout(&self) -> Layout {
        if self.shape.is_empty() { Layout::Step } else { Layout::Batch }
    }

    pub(super) fn into_rows(self, layout: Layout) -> Result<Rows<T>, String> {
        let Self { name, mut shape, storage } = self;
        let len = match layout {
            Layout::Step => 1,
            Layout::Batch if shape.is_empty() => {
                return Err(format!("column `{name}` is not a list, but `rewards` is"));
            }
            Layout::Batch => shape.remove(0),
        };
        if len > MAX_ROWS {
            return Err(format!("column `{name}` has {len} rows, which is past the limit of {MAX_ROWS} for a line"));
        }
        Ok(Rows { name, len, shape, layout, storage })
    }
}

/// A row for each step.
pub(super) struct Rows<T = f64> {
    pub(super) name: &'static str,
    pub(super) len: usize,
    /// The shape of one row.
    pub(super) shape: Vec<usize>,
    layout: Layout,
    storage: Storage<T>,
}

impl<T: Element> Rows<T> {
    /// The number of values in one row.
    pub(super) fn width(&self) -> usize {
        self.shape.iter().product()
    }

    /// The refusal of rows of this shape, given what is `wanted` instead.
    pub(super) fn wrong_shape(&self, wanted: &str) -> String {
        let Self { name, shape, .. } = self;
        match self.layout {
            Layout::Batch => format!("column `{name}` has rows of shape {shape:?}, but {wanted}"),
            Layout::Step => format!(
                "column `{name}` has the shape {shape:?}, but {wanted}. The line is one step, since `rewards` is not a \
                 list"
            ),
        }
    }

    /// Converts every value in row-major order. An error is given its column and row.
    fn convert<U>(&self, convert: impl Fn(T) -> Result<U, String>) -> Result<Vec<U>, String> {
        let mut converted = Vec::with_capacity(self.len * self.width());
        let mut push = |value| convert(value).map(|value| converted.push(value));
        let outcome = match &self.storage {
            Storage::Plain(values) => values.iter().copied().try_for_each(push),
            Storage::Packed(arrays) => arrays.iter().try_for_each(|array| array.try_for_each(|own| push(T::new(own)))),
        };
        match outcome {
            Ok(()) => Ok(converted),
            Err(problem) => {
                Err(format!("column `{}`, row {}: {problem}", self.name, converted.len() / self.width() + 1))
            }
        }
    }

    fn check_scalar(&self) -> Result<(), String> {
        if self.len == 0 || self.width() == 1 { Ok(()) } else { Err(self.wrong_shape("a step has one value")) }
    }
}

impl Rows {
    /// Converts every number in row-major order. One that gives `None` is refused for not being what is `wanted`.
    pub(super) fn numbers<U>(&self, wanted: &str, convert: impl Fn(f64) -> Option<U>) -> Result<Vec<U>, String> {
        self.convert(|value| match value.is_finite() {
            true => convert(value).ok_or_else(|| format!("{value:?} is not {wanted}")),
            false => Err("a value is NaN, infinite, or not a number at all".into()),
        })
    }

    /// The one number of each row.
    pub(super) fn scalars(&self) -> Result<Vec<f64>, String> {
        self.check_scalar().and_then(|()| self.numbers("a number", Some))
    }
}

impl Rows<Id> {
    /// The one id of each row.
    pub(super) fn ids(&self) -> Result<Vec<u64>, String> {
        self.check_scalar()?;
        self.convert(|id| id.ok_or_else(|| "it is neither a whole number nor a name".into()))
    }
}
