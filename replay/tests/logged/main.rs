//! Logged data: RLlib's files, as they are written and as they go wrong.

mod episodes;
mod layouts;
mod lines;
mod named_columns;
mod packed;
mod properties;
mod reference;
mod writing;

use rlburn_core::{End, EnvSpec, Result, Space};
use rlburn_replay::{Dataset, DatasetConfig};
use serde_json::{Value, json};

fn spec() -> EnvSpec {
    EnvSpec::new("plane", Space::symmetric(&[9.0; 2]), Space::Discrete { count: 2 })
}

/// One whole episode of three steps, with these columns replaced. A null removes its column.
fn line(changes: Value) -> String {
    let mut line = json!({
        "type": "SampleBatch", "eps_id": [7, 7, 7], "t": [0, 1, 2], "actions": [0, 1, 0], "rewards": [1, 2, 3],
        "obs": [[0.5, -1], [2, 3], [4, 5.25]], "new_obs": [[2, 3], [4, 5.25], [6, 7]],
        "dones": [false, false, true], "action_prob": [0.5, 0.25, 1],
    });
    let columns = line.as_object_mut().unwrap();
    columns.extend(changes.as_object().unwrap().clone());
    columns.retain(|_, column| !column.is_null());
    line.to_string()
}

fn read_with(config: &DatasetConfig, spec: &EnvSpec, text: impl AsRef<[u8]>) -> Result<Dataset> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log.json"), text).unwrap();
    config.read(folder.path().join("log.json"), spec)
}

fn read(text: impl AsRef<[u8]>) -> Result<Dataset> {
    read_with(&DatasetConfig::default(), &spec(), text)
}

#[track_caller]
fn assert_refused(data: Result<Dataset>, words: &str) {
    let message = data.expect_err(words).to_string();
    assert!(message.contains(words), "{message}");
}

/// All that a data set holds, with each observation written out.
fn contents(data: &Dataset) -> String {
    let seen = data.observations(data.steps().iter().map(|step| step.observation));
    let next = data.observations(data.steps().iter().map(|step| step.next_observation));
    let rest = Vec::from_iter(data.steps().iter().map(|step| (step.reward, step.end, step.probability)));
    let bytes = [&seen, &next, data.actions()].map(|array| array.values().as_bytes());
    format!("{bytes:?} {rest:?} {:?}", data.episodes())
}

fn ends(data: &Dataset) -> Vec<Option<End>> {
    data.steps().iter().map(|step| step.end).collect()
}
