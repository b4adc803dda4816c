//! The layouts of lines and of folders that RLlib and Ray Data write.

use std::fs;

use rlburn_replay::DatasetConfig;
use serde_json::{Value, json};

use crate::{assert_refused, contents, line, read, spec};

/// The steps of a batch, each as a line of its own.
pub(crate) fn steps_of(batch: &str) -> Vec<String> {
    let batch: Value = serde_json::from_str(batch).unwrap();
    let step = |row: usize| {
        let columns = batch.as_object().unwrap().iter();
        Value::from_iter(columns.map(|(name, column)| (name.clone(), column.get(row).unwrap_or(column).clone())))
    };
    (0..batch["rewards"].as_array().unwrap().len()).map(|row| step(row).to_string()).collect()
}

pub(crate) fn under_value(batch: &str) -> String {
    format!(r#"{{"value": {batch}}}"#)
}

pub(crate) fn of_policy(name: &str, batch: &str) -> String {
    format!(r#"{{"type": "MultiAgentBatch", "count": 3, "policy_batches": {{"{name}": {batch}}}}}"#)
}

#[test]
fn every_layout_gives_the_same_steps() {
    let clean = line(json!({}));
    let named = line(json!({ "type": null, "t": null, "eps_id": "5f0c1e9ab2d34c7e", "agent_id": [null, null, null] }));
    for text in [
        steps_of(&clean).join("\n"),
        steps_of(&named).join("\n"),
        named,
        under_value(&clean),
        under_value(&of_policy("default_policy", &clean)),
        of_policy("cart", &clean),
        format!("{}\n{clean}", json!({ "type": "MultiAgentBatch", "count": 0, "policy_batches": {} })),
        line(json!({ "value": [0.5, 0.5, 0.5], "agent_index": [1, 1, 1] })),
    ] {
        assert_eq!(contents(&read(&text).unwrap()), contents(&read(&clean).unwrap()), "{text}");
    }
}

#[test]
fn a_line_that_is_half_a_batch_and_half_a_step_says_how_it_was_taken() {
    let words = "column `actions` has the shape [3], but the policy is for 2 discrete choices. The line is one step";
    assert_refused(read(line(json!({ "rewards": 1 }))), words);
    let step = json!({ "obs": [0, 1], "new_obs": [1, 1], "actions": [0], "rewards": [1], "dones": [true] });
    assert_refused(read(step.to_string()), "column `obs` has 2 rows, but `rewards` has 1");
}

#[test]
fn the_steps_of_two_policies_are_not_mixed() {
    let first = line(json!({}));
    let second = line(json!({ "eps_id": [8, 8, 8] }));
    for text in [
        format!(r#"{{"policy_batches": {{"left": {first}, "right": {second}}}}}"#),
        [of_policy("left", &first), of_policy("right", &second)].join("\n"),
    ] {
        assert_refused(read(text), r#"must be of one policy, but `policy_batches` has "left" and "right""#);
    }
}

#[test]
fn subfolders_are_read_only_where_a_folder_has_no_log_of_its_own() {
    let output = tempfile::tempdir().unwrap();
    let read = || DatasetConfig::default().read(output.path(), &spec());
    let clean = line(json!({ "t": null }));
    for (folder, step) in ["run-9", "run-10", "run-11.json"].iter().zip(steps_of(&clean)) {
        let folder = output.path().join("plane").join(folder);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("0.json"), step).unwrap();
    }
    assert_eq!(contents(&read().unwrap()), contents(&crate::read(&clean).unwrap()));

    fs::write(output.path().join("own.json"), line(json!({ "eps_id": [8, 8, 8] }))).unwrap();
    let data = read().unwrap();
    assert!(data.steps().len() == 3 && data.notes()[0].contains("plane"));
}

#[test]
fn what_is_missing_or_is_parquet_is_called_so() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str| DatasetConfig::default().read(folder.path().join(name), &spec());
    assert_refused(read(""), "there is no .json file in this folder");
    for name in ["log.json", "log.zip"] {
        assert_refused(read(name), &format!("{name}: there is no such file or folder"));
    }
    fs::write(folder.path().join("log.parquet"), "PAR1").unwrap();
    for name in ["log.parquet", ""] {
        assert_refused(read(name), "log.parquet: this is Parquet");
    }
}
