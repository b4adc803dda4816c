//! One column of a line, as JSON has it: nested lists of numbers, a packed array, or a list of packed rows.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::element::Element;
use super::packed::is_packed;
use super::rows::Unpacked;
use crate::pickle::Scalar;

/// A column as it was written. Parsing one never fails, so that `unpack` can say which is at fault.
pub(super) struct Column<T = f64> {
    values: Vec<T>,
    /// The text of the packed column, or of each packed row.
    packed: Vec<String>,
    /// The length of the first list that ended at each depth.
    lens: Vec<Option<usize>>,
    /// The depth of the first value.
    rank: Option<usize>,
    rows: usize,
    first_ragged_row: Option<usize>,
    has_object: bool,
}

impl<T: Element> Column<T> {
    pub(super) fn unpack(self, name: &'static str) -> Result<Unpacked<T>, String> {
        if self.has_object {
            return Err(format!("column `{name}` holds a JSON object, as of a `Dict` space: flatten it to a list"));
        }
        if let Some(row) = self.first_ragged_row {
            return Err(format!("column `{name}`, row {}: it is ragged, or unlike row 1", row + 1));
        }
        match (&self.packed[..], self.rank) {
            ([text], Some(0)) => Unpacked::from_packed(name, text),
            (rows @ [_, ..], _) if rows.len() == self.rows => Unpacked::from_packed_rows(name, rows),
            _ => Ok(Unpacked::from_plain(name, self.lens.into_iter().flatten().collect(), self.values)),
        }
    }

    fn note_shape(&mut self, is_like_the_first: bool) {
        self.first_ragged_row = self.first_ragged_row.or((!is_like_the_first).then_some(self.rows));
    }
}

impl<'de, T: Element> Deserialize<'de> for Column<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut column = Self {
            values: Vec::new(),
            packed: Vec::new(),
            lens: Vec::new(),
            rank: None,
            rows: 0,
            first_ragged_row: None,
            has_object: false,
        };
        Cell { column: &mut column, depth: 0 }.deserialize(deserializer).map(|()| column)
    }
}

/// Adds a JSON value that is within `depth` lists to a column.
struct Cell<'a, T> {
    column: &'a mut Column<T>,
    depth: usize,
}

impl<T: Element> Cell<'_, T> {
    fn push<E>(self, scalar: Scalar<'_>) -> Result<(), E> {
        let rank = *self.column.rank.get_or_insert(self.depth);
        self.column.note_shape(rank == self.depth && self.column.lens.len() <= rank);
        self.column.values.push(T::new(scalar));
        Ok(())
    }
}

impl<'de, T: Element> DeserializeSeed<'de> for Cell<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, T: Element> Visitor<'de> for Cell<'_, T> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.push(Scalar::Float(value))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.push(Scalar::Whole(value.into()))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.push(Scalar::Whole(value.into()))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.push(Scalar::Whole(value.into()))
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.push(Scalar::Other)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        if (self.depth <= 1 && is_packed(text)) || (self.depth == 0 && !T::MAY_BE_TEXT) {
            self.column.packed.push(text.into());
        }
        self.push(Scalar::Text(text))
    }

    /// An empty object stands for `NaN` or `Infinity`.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {
            self.column.has_object = true;
        }
        self.push(Scalar::Other)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Self { column, depth } = self;
        column.lens.resize(column.lens.len().max(depth + 1), None);
        let mut len = 0;
        while list.next_element_seed(Cell { column, depth: depth + 1 })?.is_some() {
            len += 1;
            column.rows += usize::from(depth == 0);
        }
        let first_len = *column.lens[depth].get_or_insert(len);
        column.note_shape(first_len == len && column.rank.is_none_or(|rank| rank > depth));
        Ok(())
    }
}
