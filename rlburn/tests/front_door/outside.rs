//! What other libraries made of our cases. The results are stored in `tests/LIBRARY`.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use rlburn::core::{EnvSpec, Seed, Values};
use rlburn::models::StateDict;
use rlburn::rand::RngExt;
use rlburn::replay::Batch;
use serde_json::{Value, json};

pub(crate) const ROWS: usize = 16;

/// The results in `tests/{file}`. If the variable `RLBURN_{LIBRARY}_PYTHON` names a Python, `scripts/{script}` first
/// records them anew from the `case`.
pub(crate) fn recorded(library: &str, script: &str, file: &str, case: &Value) -> Value {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let path = folder.join("tests").join(file);
    if let Some(python) = std::env::var_os(format!("RLBURN_{library}_PYTHON")) {
        let mut command = Command::new(python);
        command.arg(folder.join("../scripts").join(script));
        let mut recorder = command.stdin(Stdio::piped()).stdout(File::create(&path).unwrap()).spawn().unwrap();
        serde_json::to_writer(recorder.stdin.take().unwrap(), case).unwrap();
        assert!(recorder.wait().unwrap().success());
    }
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[track_caller]
pub(crate) fn assert_near(what: &str, ours: f64, theirs: &Value) {
    let theirs = theirs.as_f64().unwrap_or(f64::NAN);
    assert!((ours - theirs).abs() < 1e-5 * (1.0 + theirs.abs()), "{what} is {ours} here, and {theirs} there");
}

/// `theirs` has a list of values under each key.
#[track_caller]
pub(crate) fn assert_tensors_near(what: &str, ours: &StateDict, theirs: &Value) {
    for entry in &ours.entries {
        for (index, &value) in entry.values.iter().enumerate() {
            assert_near(&format!("{what}: `{}`", entry.key), value.into(), &theirs[&entry.key][index]);
        }
    }
}

pub(crate) fn floats(values: Values<'_>) -> Value {
    values.as_slice::<f32>().unwrap().into()
}

/// The shape and the values of each tensor, under its key.
pub(crate) fn tensors(tensors: StateDict) -> Value {
    tensors
        .entries
        .into_iter()
        .map(|entry| (entry.key, json!({"shape": entry.shape, "values": entry.values})))
        .collect()
}

pub(crate) fn random_batch(spec: &EnvSpec, seed: Seed) -> Batch {
    let mut rng = seed.rng();
    let mut batch = Batch::new(spec, ROWS);
    for (space, members) in [
        (&spec.observation, &mut batch.observation),
        (&spec.action, &mut batch.action),
        (&spec.observation, &mut batch.next_observation),
    ] {
        members.values_mut().split(ROWS).for_each(|member| space.sample(&mut rng, member).unwrap());
    }
    batch.reward.fill_with(|| rng.random_range(-2.0..2.0));
    batch.discount.fill_with(|| if rng.random_bool(0.25) { 0.0 } else { 0.99 });
    batch
}
