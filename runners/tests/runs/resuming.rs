//! Runs that are stopped, fail or are damaged, and go on.

use std::fs;
use std::path::{Path, PathBuf};

use rlburn_agents::{Agent, Weights};
use rlburn_core::{Episode, Error, Result, Schedule, StateWriter, Stateful};
use rlburn_runners::{Logger, Outcome, Progress, Row, RunFolder, Stop};
use tempfile::TempDir;

use crate::cells::Cells;
use crate::setup::{Change, DqnRunner, Setup};

/// Its replay wraps, its β moves, and its rows and checkpoints fall on different steps.
fn setup(steps: u64) -> Setup {
    let mut setup = Setup::new(steps);
    setup.run = setup.run.log_every(300).checkpoint_every(500).weights_every(400);
    setup.replay = setup.replay.prioritized(true).importance_exponent(Schedule::linear((0, 0.4), (2000, 1.0)));
    (setup.returns.n_step, setup.model.noisy) = (3, true);
    setup
}

struct Run(TempDir);

impl Run {
    /// Trains until that ends, one way or another.
    fn start(runner: DqnRunner) -> (Self, Result<Outcome>) {
        let run = Self(tempfile::tempdir().unwrap());
        let outcome = runner.with_folder(RunFolder::create(run.0.path()).unwrap()).train();
        (run, outcome)
    }

    fn resume(&self, runner: DqnRunner) -> Result<Outcome> {
        runner.with_folder(RunFolder::open(self.0.path())?).train()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap().trim_start_matches('0').to_string();
        let mut names: Vec<String> = fs::read_dir(self.path(folder)).unwrap().flatten().map(name).collect();
        names.sort();
        names
    }

    /// Every column of the log that is not a time or a rate.
    fn rows(&self) -> Vec<Vec<String>> {
        let mut log = csv::Reader::from_path(self.path("progress.csv")).unwrap();
        let is_kept: Vec<bool> =
            log.headers().unwrap().iter().map(|name| !name.contains("Time") && !name.contains("PerSecond")).collect();
        let row = |row: csv::StringRecord| {
            row.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept).map(|(cell, _)| cell.into()).collect()
        };
        log.records().flatten().map(row).collect()
    }

    #[track_caller]
    fn assert_is_like(&self, other: &Self) {
        assert_eq!((self.rows(), self.list("weights")), (other.rows(), other.list("weights")));
        for name in ["model.safetensors", "best.safetensors", "evaluations.csv", "status.json"] {
            assert!(fs::read(self.path(name)).unwrap() == fs::read(other.path(name)).unwrap(), "{name}");
        }
        let events = |run: &Self| fs::metadata(run.path("events.out.tfevents.rlburn")).unwrap().len();
        assert_eq!(events(self), events(other));
    }
}

/// Requests a stop at this step.
struct StopAt(u64, Stop);

impl Logger for StopAt {
    fn progress(&mut self, progress: &Progress) {
        if progress.steps == self.0 {
            self.1.request();
        }
    }
}

fn stopping_at(steps: u64, runner: DqnRunner) -> DqnRunner {
    let stop = Stop::default();
    runner.with_stop(&stop).with_logger(StopAt(steps, stop))
}

/// Fails at the first row or evaluation from this step on, once the folder has logged it.
struct FailAt(u64);

impl Logger for FailAt {
    fn row(&mut self, row: &Row) -> Result<()> {
        self.evaluation(row.steps, &[])
    }

    fn evaluation(&mut self, steps: u64, _: &[Episode]) -> Result<()> {
        if steps >= self.0 { Err(Error::Failed("the power is off".into())) } else { Ok(()) }
    }
}

#[test]
fn a_stopped_run_ends_as_one_left_alone() {
    for evaluate_at_logs in [false, true] {
        let mut setup = setup(2000);
        setup.run.evaluate_at_logs = evaluate_at_logs;
        let (alone, expected) = Run::start(setup.cartpole());
        // In the warm-up, at a row and its evaluation, between two, and before the last evaluation.
        let (run, _) = Run::start(stopping_at(40, setup.cartpole()));
        for steps in [600, 1004, 2000] {
            let outcome = run.resume(stopping_at(steps, setup.cartpole())).unwrap();
            assert!(outcome.was_stopped && outcome.steps == steps && run.text("status.json").contains("stopped"));
        }
        let outcome = run.resume(setup.cartpole()).unwrap();
        assert_eq!((outcome.resumed_at, outcome.evaluation), (2000, expected.unwrap().evaluation));
        run.assert_is_like(&alone);
    }
}

#[test]
fn what_was_logged_after_the_checkpoint_is_neither_lost_nor_doubled() {
    let (alone, _) = Run::start(setup(2000).cartpole());
    let (run, outcome) = Run::start(setup(2000).cartpole().with_logger(FailAt(1800)));
    assert!(outcome.is_err() && run.text("status.json").contains("failed"));
    assert_eq!((run.rows().len(), run.list("checkpoints")), (6, vec!["1000.ckpt".into(), "1500.ckpt".into()]));

    run.resume(stopping_at(1504, setup(2000).cartpole())).unwrap();
    assert_eq!((run.rows().len(), run.list("weights").len()), (5, 3));
    assert_eq!(run.resume(setup(2000).cartpole()).unwrap().resumed_at, 1504);
    run.assert_is_like(&alone);
}

#[test]
fn an_extended_run_has_the_state_of_a_longer_one_and_keeps_its_first_evaluation() {
    let (run, _) = Run::start(setup(1200).cartpole());
    let before = run.text("evaluations.csv");
    assert!(run.resume(setup(1200).cartpole()).unwrap().evaluation.is_empty() && run.text("evaluations.csv") == before);
    assert!(run.resume(setup(1000).cartpole()).unwrap_err().to_string().contains("has taken 1200 already"));

    let ((alone, expected), outcome) =
        (Run::start(setup(2000).cartpole()), run.resume(setup(2000).cartpole()).unwrap());
    assert_eq!(
        (outcome.resumed_at, outcome.evaluation, run.rows()),
        (1200, expected.unwrap().evaluation, alone.rows())
    );
    assert!(fs::read(run.path("model.safetensors")).unwrap() == fs::read(alone.path("model.safetensors")).unwrap());
    assert!(run.text("evaluations.csv").starts_with(&before) && run.text("evaluations.csv").lines().count() == 7);
}

fn change(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_damaged_checkpoint_is_named_and_the_one_before_it_is_used() {
    let (alone, _) = Run::start(setup(2000).cartpole());
    let damages: [fn(&mut Vec<u8>); 3] = [|bytes| bytes.truncate(999), |bytes| bytes[999] ^= 1, Vec::clear];
    for damage in damages {
        let (run, _) = Run::start(setup(2000).cartpole());
        change(&run.path("checkpoints/000000002000.ckpt"), damage);
        assert_eq!(run.resume(setup(2000).cartpole()).unwrap().resumed_at, 1500);
        assert!(run.text("debug.log").contains("000000002000.ckpt is cut"));
        run.assert_is_like(&alone);
    }

    change(&alone.path("checkpoints/000000002000.ckpt"), |bytes| {
        bytes[8] = 2;
        bytes.truncate(bytes.len() - 4);
        bytes.extend(crc32c::crc32c(bytes).to_le_bytes());
    });
    let refusal = RunFolder::open(alone.0.path()).unwrap_err();
    assert!(refusal.is_mistake() && refusal.to_string().contains("2000.ckpt has format version 2"));
    ["1500", "2000"]
        .iter()
        .for_each(|steps| change(&alone.path(&format!("checkpoints/00000000{steps}.ckpt")), Vec::clear));
    assert!(RunFolder::open(alone.0.path()).unwrap_err().to_string().contains("no checkpoint is whole"));
}

#[test]
fn a_run_whose_checkpoints_were_deleted_starts_again_and_loses_nothing() {
    let ((run, _), (alone, _)) = (Run::start(setup(800).cartpole()), Run::start(setup(400).cartpole()));
    let weights = fs::read(run.path("model.safetensors")).unwrap();
    fs::remove_dir_all(run.path("checkpoints")).unwrap();
    assert_eq!(run.resume(setup(400).cartpole()).unwrap().resumed_at, 0);
    run.assert_is_like(&alone);
    assert!(fs::read(run.path("before-restart/model.safetensors")).unwrap() == weights);
}

#[test]
fn parts_with_other_settings_are_refused_and_change_nothing() {
    let (run, _) = Run::start(stopping_at(700, setup(2000).cartpole()));
    let files = || ["progress.csv", "status.json"].map(|name| run.text(name));
    let before = files();
    let edits: [(Change, &str); 8] = [
        (|setup| setup.run.seed = 1, "`run.seed` was 0 when saved, but is 1 now"),
        (|setup| setup.sampler.horizon = 1, "`sampler.horizon`"),
        (|setup| setup.model.hidden_sizes = vec![9], "`model.hidden_sizes`"),
        (|setup| setup.epsilon = Schedule::constant(0.5), "`agent.epsilon`"),
        (|setup| setup.loss.double = true, "`algo.double`"),
        (|setup| setup.returns.discount = 0.9, "`algo.discount`"),
        (|setup| setup.replay.priority_exponent = 1.0, "`replay.priority_exponent`"),
        (|setup| setup.adam.epsilon = 1.0, "`optimizer.epsilon`"),
    ];
    for (edit, words) in edits {
        let mut setup = setup(2000);
        edit(&mut setup);
        let refusal = run.resume(setup.cartpole()).unwrap_err();
        assert!(refusal.is_mistake() && refusal.to_string().contains(words), "{refusal}");
    }
    assert!(files() == before);
}

#[test]
fn without_its_replay_a_run_warms_up_again_and_says_that_it_is_not_exact() {
    let mut setup = setup(2000);
    setup.run.checkpoint_replay = false;
    let (run, _) = Run::start(stopping_at(1000, setup.cartpole()));
    // An update is due every 4 steps, but for two warm-ups of 100.
    assert_eq!(run.resume(setup.cartpole()).unwrap().updates, 450);
    assert!(run.text("debug.log").contains("not exact, since the checkpoint lacks replay"));
}

#[test]
fn an_environment_that_cannot_be_saved_is_named() {
    let runner = || setup(400).runner(|_| Ok(Cells::corridor(false)));
    let (run, _) = Run::start(stopping_at(200, runner()));
    assert_eq!(run.resume(runner()).unwrap().steps, 400);
    assert!(run.text("debug.log").contains("not exact, since the checkpoint lacks runs::cells::Cells"));
}

#[test]
fn an_asynchronous_run_resumes_exactly() {
    let mut setup = setup(2000);
    setup.run.asynchronous = true;
    let (run, _) = Run::start(stopping_at(1004, setup.cartpole()));
    assert_eq!(run.resume(setup.cartpole()).unwrap().updates, 475);
    run.assert_is_like(&Run::start(setup.cartpole()).0);
}

#[test]
fn checkpoints_also_come_by_the_clock() {
    let mut setup = setup(400);
    setup.run = setup.run.checkpoint_every(0).checkpoint_minutes(1e-12).steps(40);
    assert_eq!(Run::start(setup.cartpole()).0.list("checkpoints"), ["36.ckpt", "40.ckpt"]);
}

#[test]
fn the_best_weights_are_those_of_the_best_row() {
    let mut setup = setup(2000);
    // It never learns, and an untrained network plays worse than chance does.
    (setup.epsilon, setup.run.episode_window) = (Schedule::linear((900, 1.0), (1200, 0.0)), 10);
    (setup.adam.learning_rate, setup.model.noisy) = (Schedule::constant(0.0), false);
    let (run, _) = Run::start(setup.cartpole());
    let mut log = csv::Reader::from_path(run.path("progress.csv")).unwrap();
    let rows = log.deserialize::<std::collections::HashMap<String, f64>>().flatten();
    let best = rows.max_by(|one, other| one["GameScoreAverage"].total_cmp(&other["GameScoreAverage"])).unwrap();
    let steps = Weights::read(&run.path("best.safetensors")).unwrap().steps;
    assert!(steps as f64 == best["Diagnostics/CumSteps"] && steps < 2000, "{steps}");
}

#[test]
fn a_folder_has_one_writer_at_a_time() {
    let (run, _) = Run::start(setup(40).cartpole());
    let first = RunFolder::open(run.0.path()).unwrap();
    assert!(RunFolder::open(run.0.path()).unwrap_err().to_string().contains("in use"));
    drop(first);
    RunFolder::open(run.0.path()).unwrap();
}

/// Makes this file a door to a device that is always full.
#[cfg(target_os = "linux")]
struct FillDisk(PathBuf);

#[cfg(target_os = "linux")]
impl Logger for FillDisk {
    fn row(&mut self, row: &Row) -> Result<()> {
        if row.steps == 1200 {
            std::os::unix::fs::symlink("/dev/full", &self.0).unwrap();
        }
        Ok(())
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_that_harms_no_earlier_checkpoint() {
    let run = Run(tempfile::tempdir().unwrap());
    let runner = setup(2000).cartpole().with_logger(FillDisk(run.path("checkpoints/000000001500.ckpt.partial")));
    let error = runner.with_folder(RunFolder::create(run.0.path()).unwrap()).train().unwrap_err().to_string();
    assert!(error.contains("1500.ckpt") && error.contains("No space left"), "{error}");
    assert_eq!(run.list("checkpoints"), ["1000.ckpt", "500.ckpt"]);
    run.resume(setup(2000).cartpole()).unwrap();
    run.assert_is_like(&Run::start(setup(2000).cartpole()).0);
}

#[test]
fn a_restored_agent_is_the_saved_one_down_to_its_random_streams() {
    let state = |runner: &DqnRunner| {
        let mut bytes = Vec::new();
        runner.agent().save(&mut StateWriter::new(&mut bytes)).unwrap();
        (bytes, runner.agent().weights())
    };
    let (run, _) = Run::start(stopping_at(1000, setup(2000).cartpole()));
    let (mut resumed, mut alone) =
        (setup(2000).cartpole().with_folder(RunFolder::open(run.0.path()).unwrap()), setup(2000).cartpole());
    resumed.train().and(alone.train()).unwrap();
    assert!(state(&resumed) == state(&alone));
}
