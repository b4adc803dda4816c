//! Command lines that a release took, and what it answered.

use std::collections::BTreeSet;
use std::fs;

use serde::Deserialize;
use serde_json::Value;
use toml::Table;

use crate::releases;
use crate::shell::Shell;

/// A line of `commands.jsonl`.
#[derive(Deserialize)]
struct Recorded {
    arguments: String,
    /// As [`fields_of`] gives them.
    fields: BTreeSet<String>,
    /// For a run that left its settings at their defaults: its `config.toml`, and the first line of its log.
    settings: Option<String>,
    columns: Option<String>,
}

/// The path and type of everything in `value`, such as `.runs[].steps: number`.
fn fields_of(value: &Value, path: &str) -> Vec<String> {
    let kind = match value {
        Value::Object(members) => {
            return members.iter().flat_map(|(key, member)| fields_of(member, &format!("{path}.{key}"))).collect();
        }
        Value::Array(items) => return items.iter().flat_map(|item| fields_of(item, &format!("{path}[]"))).collect(),
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Null => "null",
    };
    vec![format!("{path}: {kind}")]
}

impl Recorded {
    fn assert_has_its_fields(&self, answer: &Value) {
        let found = fields_of(answer, "");
        for field in &self.fields {
            // What was null may have gained a value.
            let is_there = found.iter().any(|own| own.starts_with(field.trim_end_matches("null")));
            assert!(is_there, "`{}` no longer gives {field}", self.arguments);
        }
    }

    /// A default is frozen, since a stored file that lacks a key takes it.
    fn assert_has_its_settings(&self, config: &str) {
        let found: Table = config.parse().unwrap();
        for (table, keys) in self.settings.iter().flat_map(|text| text.parse::<Table>().unwrap()) {
            for (key, value) in keys.as_table().unwrap() {
                assert_eq!(found[&table].get(key), Some(value), "`{table}.{key}` in `{}`", self.arguments);
            }
        }
    }

    fn assert_has_its_columns(&self, log: &str) {
        let found: Vec<&str> = log.lines().next().unwrap().split(',').collect();
        for column in self.columns.iter().flat_map(|names| names.split(',')) {
            assert!(found.contains(&column), "`{}` no longer logs {column}", self.arguments);
        }
    }
}

#[test]
fn every_flag_name_setting_default_field_and_column_of_a_release_is_still_there() {
    for release in releases() {
        let shell = Shell::new();
        shell.copy_in(&release.join("inputs"), "");
        shell.copy_in(&release.join("runs"), "runs");
        let lines = fs::read_to_string(release.join("commands.jsonl")).unwrap();
        assert!(lines.lines().count() > 100);
        for recorded in lines.lines().map(|line| serde_json::from_str::<Recorded>(line).unwrap()) {
            let answer = shell.json(&recorded.arguments);
            recorded.assert_has_its_fields(&answer);
            if recorded.settings.is_some() {
                let run = answer["folder"].as_str().unwrap();
                recorded.assert_has_its_settings(&shell.text(&format!("{run}/config.toml")));
                recorded.assert_has_its_columns(&shell.text(&format!("{run}/progress.csv")));
            }
        }
    }
}
