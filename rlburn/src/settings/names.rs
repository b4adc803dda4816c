//! From tables within tables to settings by name.

use toml::{Table, Value};

use super::{kwargs, sections};

/// Each value of some tables by its `table.key`, whether or not that was written in quotes.
pub fn by_name(tables: &Table) -> Table {
    let of_table = |(table, keys): (&String, &Value)| match keys {
        Value::Table(keys) if !table.contains('.') => {
            keys.iter().map(|(key, value)| (format!("{table}.{key}"), value.clone())).collect()
        }
        value => vec![(table.clone(), value.clone())],
    };
    tables.iter().flat_map(of_table).flat_map(|(name, value): (String, Value)| spread(&name, value)).collect()
}

/// The one setting `name` or, if that is a table of further settings, each of those.
pub(super) fn spread(name: &str, value: Value) -> Vec<(String, Value)> {
    match value {
        Value::Table(table) if name == kwargs::NAME || sections::is_table_in_section(name) => {
            table.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect()
        }
        value => vec![(name.into(), value)],
    }
}
