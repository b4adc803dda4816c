//! The table `[env.kwargs]`, whose keys and values are Python's. Each key is given and replaced by itself.

use rlburn_core::{Error, Result};
use toml::{Table, Value};

use super::values;

pub(super) const NAME: &str = "env.kwargs";

/// The keyword that a setting such as `env.kwargs.gravity` is for.
pub(crate) fn keyword(name: &str) -> Option<&str> {
    name.strip_prefix(NAME)?.strip_prefix('.')
}

/// Reads a value after `--set`. To Python `1.0` is not `1`, and `"False"` is true, so neither may stand for the other.
pub(super) fn parse(name: &str, text: &str) -> Result<Value> {
    let text = text.trim();
    if text == "None" {
        return Err(Error::setting(
            name,
            "cannot be None, which TOML lacks: leave it out, or write '\"None\"' for the word",
        ));
    }
    Ok(values::from_toml(text).or_else(|| values::from_python(text)).unwrap_or(text.into()))
}

/// Puts the `value` of the setting `name` into `kwargs`. Further dots in the name lead into further tables.
pub(super) fn insert(kwargs: &mut Table, name: &str, value: Value) -> Result<()> {
    let mut keys = keyword(name).unwrap_or(name).split('.');
    let last = keys.next_back().unwrap_or_default();
    let mut table = kwargs;
    for key in keys {
        let inner = table.entry(key).or_insert(Table::new().into()).as_table_mut();
        table = inner.ok_or_else(|| Error::setting(name, format!("leads into `{key}`, which is no table")))?;
    }
    let not_finite = || Error::setting(name, "cannot hold inf or nan: for no limit, give a large number such as 1e30");
    table.insert(last.into(), as_json_has_it(value).ok_or_else(not_finite)?);
    Ok(())
}

/// Python and files of weights are given JSON, in which a date is text and every number is finite.
fn as_json_has_it(value: Value) -> Option<Value> {
    Some(match value {
        Value::Float(number) if !number.is_finite() => return None,
        Value::Datetime(date) => date.to_string().into(),
        Value::Array(values) => Value::Array(values.into_iter().map(as_json_has_it).collect::<Option<_>>()?),
        Value::Table(table) => Value::Table(
            table.into_iter().map(|(key, value)| Some((key, as_json_has_it(value)?))).collect::<Option<_>>()?,
        ),
        other => other,
    })
}
