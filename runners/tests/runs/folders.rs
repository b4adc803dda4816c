//! What a run leaves in its folder.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rlburn_agents::{Agent, Weights};
use rlburn_runners::RunFolder;

use crate::setup::Setup;

fn table(path: &Path) -> Vec<HashMap<String, f64>> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

fn column(rows: &[HashMap<String, f64>], name: &str) -> Vec<f64> {
    rows.iter().map(|row| row[name]).collect()
}

#[test]
fn a_run_logs_rlpyts_columns_and_keeps_its_last_weights() {
    let (folder, mut setup) = (tempfile::tempdir().unwrap(), Setup::new(1000));
    setup.run.log_every = 400;
    let mut runner = setup.cartpole().with_folder(RunFolder::create(folder.path()).unwrap());
    let outcome = runner.train().unwrap();

    let rows = table(&folder.path().join("progress.csv"));
    assert_eq!(column(&rows, "Diagnostics/CumSteps"), [400.0, 800.0, 1000.0]);
    assert_eq!(column(&rows, "Diagnostics/Iteration"), [99.0, 199.0, 249.0]);
    assert_eq!(column(&rows, "Diagnostics/CumUpdates"), [75.0, 175.0, 225.0]);
    assert_eq!(column(&rows, "Diagnostics/ReplayRatio"), [6.0, 8.0, 8.0]);
    // In CartPole each step scores 1.
    let last = &rows[2];
    assert_eq!(last["ReturnAverage"], last["Diagnostics/StepsInTrajWindow"] / last["Diagnostics/CumCompletedTrajs"]);
    assert!(last["lossAverage"] > 0.0 && last["gradNormMax"] > 0.0 && last["tdAbsErrMax"] <= 1.0);

    let scores: Vec<f64> = outcome.evaluation.iter().map(|episode| episode.score).collect();
    assert!(scores.len() == 3 && column(&table(&folder.path().join("evaluations.csv")), "score") == scores);
    let saved = Weights::read(&RunFolder::weights_path(folder.path())).unwrap();
    assert_eq!(saved.steps, 1000);
    assert!(runner.agent().weights().tensors.entries.iter().all(|entry| saved.tensors.get(&entry.key) == Some(entry)));
    assert_eq!(fs::read_dir(folder.path().join("checkpoints")).unwrap().count(), 2);
}

#[test]
fn with_evaluation_at_logs_the_rows_describe_the_evaluations() {
    let (folder, mut setup) = (tempfile::tempdir().unwrap(), Setup::new(800));
    setup.run = setup.run.log_every(400).evaluate_at_logs(true);
    setup.cartpole().with_folder(RunFolder::create(folder.path()).unwrap()).train().unwrap();
    let (rows, episodes) = (table(&folder.path().join("progress.csv")), table(&folder.path().join("evaluations.csv")));
    assert_eq!(column(&rows, "Diagnostics/CumSteps"), [0.0, 400.0, 800.0]);
    let means: Vec<f64> = column(&episodes, "score").chunks(3).map(|scores| scores.iter().sum::<f64>() / 3.0).collect();
    assert_eq!(column(&rows, "ReturnAverage"), means);
    assert!(rows[0]["lossAverage"].is_nan());
}

#[test]
fn a_run_that_made_no_update_says_so() {
    let folder = tempfile::tempdir().unwrap();
    Setup::new(40).cartpole().with_folder(RunFolder::create(folder.path()).unwrap()).train().unwrap();
    assert!(fs::read_to_string(folder.path().join("debug.log")).unwrap().contains("no update was made"));
}

#[test]
fn a_folder_with_a_run_is_refused_but_one_with_other_files_is_not() {
    let parent = tempfile::tempdir().unwrap();
    let path = parent.path().join("run");
    fs::create_dir(&path).and_then(|()| fs::write(path.join("notes.txt"), "mine")).unwrap();
    RunFolder::create(&path).unwrap().save_config("").unwrap();
    assert!(RunFolder::create(&path).is_err_and(|error| error.is_mistake()));
    assert_eq!(RunFolder::create_numbered(&path).unwrap().path(), parent.path().join("run-2"));
    assert_eq!(fs::read_to_string(path.join("notes.txt")).unwrap(), "mine");
}
