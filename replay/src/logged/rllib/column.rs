//! One column of a line: nested lists of numbers, or a packed NumPy array.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::packed;

/// A column as it was written. Parsing one never fails, so that `read` can say which is at fault.
#[derive(Default)]
pub(super) struct Column {
    packed: Option<String>,
    /// Whatever is not a number is NaN.
    values: Vec<f64>,
    /// The length of the first list that ended at each depth.
    lens: Vec<Option<usize>>,
    /// The depth of the first number.
    rank: Option<usize>,
    rows: usize,
    first_ragged_row: Option<usize>,
}

/// Finite numbers, in rows of one shape.
pub(super) struct Numbers {
    pub(super) name: &'static str,
    pub(super) rows: usize,
    pub(super) shape: Vec<usize>,
    pub(super) values: Vec<f64>,
}

impl Column {
    pub(super) fn read(self, name: &'static str) -> Result<Numbers, String> {
        let (shape, values): (Vec<usize>, _) = match (self.packed, self.first_ragged_row) {
            (Some(text), _) => {
                let array = packed::unpack(&text).map_err(|problem| format!("column `{name}` {problem}"))?;
                let values = array.numbers().map(|number| number.as_f64()).collect();
                (array.shape, values)
            }
            (_, Some(row)) => return Err(format!("column `{name}`, row {}: it is ragged, or unlike row 1", row + 1)),
            _ => (self.lens.into_iter().flatten().collect(), self.values),
        };
        let (&rows, shape) = shape.split_first().ok_or_else(|| format!("column `{name}` is not a list"))?;
        match values.iter().position(|value| !value.is_finite()) {
            Some(place) => {
                let row = place / (values.len() / rows) + 1;
                Err(format!("column `{name}`, row {row}: a value is NaN, infinite, or not a number at all"))
            }
            None => Ok(Numbers { name, rows, shape: shape.into(), values }),
        }
    }

    fn note_shape(&mut self, is_like_the_first: bool) {
        self.first_ragged_row = self.first_ragged_row.or((!is_like_the_first).then_some(self.rows));
    }
}

impl Numbers {
    /// The values, if each row has one.
    pub(super) fn scalars(self) -> Result<Vec<f64>, String> {
        if self.values.len() == self.rows {
            return Ok(self.values);
        }
        Err(format!("column `{}` has rows of shape {:?}, but each must be one value", self.name, self.shape))
    }
}

impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut column = Self::default();
        Cell { column: &mut column, depth: 0 }.deserialize(deserializer).map(|()| column)
    }
}

/// Adds a JSON value that is within `depth` lists to a column.
struct Cell<'a> {
    column: &'a mut Column,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Cell<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Cell<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        let rank = *self.column.rank.get_or_insert(self.depth);
        self.column.note_shape(rank == self.depth && self.column.lens.len() <= rank);
        self.column.values.push(value);
        Ok(())
    }

    fn visit_i64<E: serde::de::Error>(self, value: i64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: serde::de::Error>(self, value: u64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_bool<E: serde::de::Error>(self, value: bool) -> Result<(), E> {
        self.visit_f64(value.into())
    }

    fn visit_unit<E: serde::de::Error>(self) -> Result<(), E> {
        self.visit_f64(f64::NAN)
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<(), E> {
        if self.depth == 0 {
            self.column.packed = Some(text.into());
        }
        self.visit_f64(f64::NAN)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        IgnoredAny.visit_map(map).and_then(|_| self.visit_f64(f64::NAN))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let (Self { column, depth }, mut len) = (self, 0);
        column.lens.resize(column.lens.len().max(depth + 1), None);
        while list.next_element_seed(Cell { column, depth: depth + 1 })?.is_some() {
            len += 1;
            column.rows += usize::from(depth == 0);
        }
        let first_len = *column.lens[depth].get_or_insert(len);
        column.note_shape(first_len == len && column.rank.is_none_or(|rank| rank > depth));
        Ok(())
    }
}

/// The column `eps_id`, whose numbers are too large for floats, and which may hold names.
#[derive(Deserialize)]
pub(super) struct Ids(Value);

impl Ids {
    pub(super) fn read(self) -> Result<Vec<u64>, String> {
        let whole = |float: f64| (float.fract() == 0.0).then_some(float as i128 as u64);
        let of_value = |id: &Value| match id {
            Value::String(name) => Some(xxh3_64(name.as_bytes())),
            _ => id.as_u64().or(id.as_i64().map(|id| id as u64)).or(id.as_f64().and_then(whole)),
        };
        let ids: Vec<Option<u64>> = match self.0 {
            Value::Array(ids) => ids.iter().map(of_value).collect(),
            Value::String(text) => {
                let array = packed::unpack(&text).map_err(|problem| format!("column `eps_id` {problem}"))?;
                let of_number = |number| match number {
                    packed::Number::Whole(id) => Some(id as u64),
                    packed::Number::Float(id) => whole(id),
                };
                array.numbers().map(of_number).collect()
            }
            _ => return Err("column `eps_id` is not a list".into()),
        };
        let refusal = |row: usize| format!("column `eps_id`, row {}: it is neither a whole number nor a name", row + 1);
        ids.into_iter().enumerate().map(|(row, id)| id.ok_or_else(|| refusal(row))).collect()
    }
}
