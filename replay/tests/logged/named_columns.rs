//! Further parts and action masks in logs.

use rlburn_core::{EnvSpec, Result, Space};
use rlburn_replay::{Dataset, DatasetConfig};
use serde_json::{Value, json};

use crate::{assert_refused, line, read_with, spec};

/// The usual line, with these changes to its `obs_columns` and `new_obs_columns`. A null removes its column.
fn read(spec: &EnvSpec, now: Value, next: Value) -> Result<Dataset> {
    let mut all = json!({
        "obs_columns": { "dice": [[0, 1], [1, 2], [1, 0]], "action_mask": [[1, 0], [1, 1], [true, false]] },
        "new_obs_columns": { "dice": [[1, 2], [1, 0], [0, 0]], "action_mask": [[1, 1], [1, 0], [0, 0]] },
    });
    for (key, changes) in [("obs_columns", now), ("new_obs_columns", next)] {
        let columns = all[key].as_object_mut().unwrap();
        columns.extend(changes.as_object().unwrap().clone());
        columns.retain(|_, column| !column.is_null());
    }
    read_with(&DatasetConfig::default(), spec, line(all))
}

fn spec_with_columns() -> EnvSpec {
    spec().with_part("dice", Space::MultiDiscrete { counts: vec![2, 3] }).with_action_mask()
}

#[test]
fn they_are_read_beside_the_main_observation_and_a_terminations_empty_mask_allows_all() {
    let data = read(&spec_with_columns(), json!({}), json!({})).unwrap();
    assert_eq!((data.distinct_observations(), data.notes()), (4, &[][..]));
    let next = data.inputs(data.steps().iter().map(|step| step.next_observation));
    assert_eq!(next.observation.values().as_slice::<f32>().unwrap(), [2.0, 3.0, 4.0, 5.25, 6.0, 7.0]);
    assert_eq!(next.columns.get("dice").unwrap().values().as_slice::<i64>().unwrap(), [1, 2, 1, 0, 0, 0]);
    assert_eq!(next.columns.get("action_mask").unwrap().values().as_bytes(), [1, 1, 1, 0, 1, 1]);
}

#[test]
fn those_that_the_spec_does_not_declare_are_passed_over() {
    assert_eq!(read(&spec(), json!({ "dice": "any" }), json!({})).unwrap().steps().len(), 3);
}

#[test]
fn a_mistake_in_them_is_refused_by_name() {
    let same = || json!({});
    for (now, next, words) in [
        (json!({ "dice": null }), same(), "line 1: in `obs_columns`, column `dice` is missing"),
        (same(), json!({ "dice": [[0, 0]] }), "in `new_obs_columns`, column `dice` has 1 rows"),
        (json!({ "dice": [[0, 1], [2, 2], [1, 0]] }), same(), "an index below 2, but found 2"),
        (json!({ "action_mask": [1, 1, 1] }), same(), "has 2 entries"),
        (json!({ "action_mask": [[1, 0], [1, 2], [1, 0]] }), same(), "row 2: 2.0 is not 0 or 1"),
        (json!({ "action_mask": [[1, 0], [1, 0], [1, 0]] }), same(), "row 2: its `action_mask` forbids"),
        (same(), json!({ "action_mask": [[0, 0], [1, 0], [1, 0]] }), "row 1: the action mask allows no action"),
    ] {
        assert_refused(read(&spec_with_columns(), now, next), words);
    }
}
