//! Runs and sweeps that a release stored.

use std::fs;
use std::path::{Path, PathBuf};

use crate::releases;
use crate::shell::Shell;

/// The steps of the two checkpoints of each run.
const MIDDLE: u64 = 48;
const END: u64 = 96;

/// Those that this build can run.
fn stored_runs() -> Vec<PathBuf> {
    let entries = releases().into_iter().flat_map(|release| fs::read_dir(release.join("runs")).unwrap());
    let runs = entries.map(|entry| entry.unwrap().path());
    let runs: Vec<PathBuf> = runs.filter(|run| cfg!(feature = "atari") || !run.ends_with("atari")).collect();
    assert!(runs.len() > 20);
    runs
}

/// A working directory in which `run` is a copy of the `stored` one.
fn with_copy_of(stored: &Path) -> Shell {
    println!("{}", stored.display());
    let shell = Shell::new();
    shell.copy_in(stored, "run");
    shell
}

#[test]
fn the_last_checkpoint_alone_gives_back_the_log_and_the_weights_and_the_run_goes_on() {
    for stored in stored_runs() {
        let shell = with_copy_of(&stored);
        let (log, weights) = (shell.read("run/progress.csv"), shell.weights("run"));
        for name in ["progress.csv", "model.safetensors", "config.toml", "status.json"] {
            fs::remove_file(shell.path("run").join(name)).unwrap();
        }
        assert_eq!(shell.json("resume run")["resumed_at"], END);
        assert!(shell.read("run/progress.csv") == log && shell.weights("run") == weights);

        assert_eq!(shell.json("resume run --steps 192")["steps"], 192);
        assert!(shell.read("run/progress.csv").starts_with(&log) && shell.weights("run") != weights);
    }
}

#[test]
fn from_its_middle_a_run_learns_what_the_release_learned() {
    for stored in stored_runs() {
        let shell = with_copy_of(&stored);
        // These never resumed exactly.
        if ["a3c", "asynchronous", "without-replay"].iter().any(|word| stored.to_string_lossy().contains(word)) {
            continue;
        }
        let expected = shell.weights("run");
        fs::remove_file(shell.path(&format!("run/checkpoints/{END:012}.ckpt"))).unwrap();
        assert_eq!(shell.json("resume run")["resumed_at"], MIDDLE);
        shell.assert_has_weights_near("run", &expected);
        assert!(!shell.text("run/debug.log").contains("not exact"));
    }
}

#[test]
fn stored_weights_score_as_they_did() {
    for stored in stored_runs() {
        let shell = with_copy_of(&stored);
        let config: toml::Table = shell.text("run/config.toml").parse().unwrap();
        let evaluation = format!("--episodes 2 --set eval.step_limit=6 --set eval.envs={}", config["eval"]["envs"]);
        let played = shell.json(&format!("eval run/model.safetensors {evaluation}"));
        assert_eq!(shell.json(&format!("eval run --best {evaluation}"))["episodes"], 2);

        // A run that has evaluated before has used up those episodes.
        if config["run"]["evaluate_at_logs"].as_bool() == Some(false) {
            let reported = shell.json("report run --out page.html");
            let scores = [&played["score_mean"], &reported["scores"][0]["score_mean"]];
            let [found, expected] = scores.map(|score| score.as_f64().unwrap());
            assert!((found - expected).abs() < 1e-3, "{found} is not {expected}");
        }
    }
}

#[test]
fn a_stored_sweep_is_known_again_finished_and_reported() {
    for release in releases() {
        let shell = Shell::new();
        shell.copy_in(&release, "");
        let sweep = "sweep sweep/grid.toml --out sweep/study";
        let before = shell.json(&format!("{sweep} --status"));
        assert_eq!([&before["finished"], &before["unfinished"], &before["new"]], [1, 1, 2]);

        let after = shell.json(sweep);
        let folders =
            |answer: &serde_json::Value| Vec::from_iter((0..4).map(|run| answer["runs"][run]["folder"].clone()));
        assert!(after["finished"] == 4 && folders(&after) == folders(&before));
        let report = shell.json("report sweep/study --out page.html");
        assert_eq!([&report["runs"], &report["unfinished"], &report["scores"][1]["runs"]], [4, 0, 2]);
    }
}

#[test]
fn a_stored_run_and_a_new_one_with_its_settings_are_one_variant() {
    for release in releases() {
        let shell = with_copy_of(&release.join("runs/ppo"));
        shell.json("train run/config.toml --seed 1 --out new");
        assert_eq!(shell.json("report run new --out page.html")["scores"][0]["runs"], 2);
    }
}
