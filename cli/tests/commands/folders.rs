//! Nothing that a run has stored is lost or harmed.

use std::fs;

use crate::shell::{SHORT, Shell};

#[test]
fn a_run_whose_folder_is_moved_never_writes_in_the_one_that_takes_its_place() {
    let shell = Shell::new();
    // The one is paused, so that the other surely has the path first.
    let first = shell.spawn_until("train cartpole-dqn --steps 1e12 --set run.log_every=500 --out x", "x/status.json");
    crate::shell::signal("STOP", &first);
    fs::rename(shell.path("x"), shell.path("old")).unwrap();
    shell.json(&format!("train acrobot-dqn {SHORT} --out x"));
    let second = shell.snapshot("x");
    crate::shell::signal("CONT", &first);

    assert_eq!(first.wait_with_output().unwrap().status.code(), Some(1));
    assert!(shell.snapshot("x") == second);
    assert_eq!(shell.json("resume old --steps 8")["resumed_at"], 0);
}

#[test]
fn what_is_newer_than_the_checkpoint_is_kept_aside_and_the_message_says_where() {
    let shell = Shell::new();
    let often = "--checkpoint-every 200 --set run.log_every=100 --set run.weights_every=100";
    shell.json(&format!("train cartpole-dqn {SHORT} {often} --out run"));
    let finished = shell.snapshot("run");
    let is_kept =
        |folder: &str, name: &str| shell.read(&format!("run/{folder}/{name}")) == finished[&format!("run/{name}")];

    fs::remove_file(shell.path("run/checkpoints/000000000400.ckpt")).unwrap();
    assert!(
        shell.said("resume run").contains("newer than the checkpoint of step 200 was moved to run/before-rollback")
    );
    for name in ["model.safetensors", "weights/000000000304.safetensors", "progress.csv", "evaluations.csv"] {
        assert!(is_kept("before-rollback", name), "{name}");
    }
    assert!(!shell.said("resume run --steps 500").contains("was moved"));

    shell.write("run/model.safetensors", "a user's own");
    shell.json("resume run");
    assert_eq!(shell.text("run/before-rollback-2/model.safetensors"), "a user's own");

    let log = shell.read("run/progress.csv");
    fs::remove_dir_all(shell.path("run/checkpoints"))
        .and(fs::remove_file(shell.path("run/model.safetensors")))
        .unwrap();
    let said = shell.said("resume run");
    assert!(said.contains("starts again from step 0") && said.contains("run/before-restart"));
    assert!(shell.read("run/before-restart/progress.csv") == log);
}

#[test]
fn a_refused_command_changes_nothing() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out run"));
    shell.write("unstarted/config.toml", &shell.text("run/config.toml"));
    shell.write("unstarted/.lock", "");
    shell.write("grid.toml", "base = 'cartpole-dqn'");
    shell.write("invalid.toml", "base = 'cartpole-dqn'\ngrid.algo.batch_size = [0]");
    let before = shell.snapshot("");
    for (arguments, words) in [
        ("resume run --steps 5e6 --workers 5000", "workers"),
        ("resume unstarted --steps 5e6 --workers 5000", "workers"),
        ("resume run --steps 100", "has taken 400 already"),
        ("eval run --record run/status.json", "is a run's log, status or settings"),
        ("eval run --video new/a.gif --record run/../run/status.json", "is a run's log"),
        ("report run --csv new/a.csv --svg new --out run/model.safetensors", "only a .html file is replaced"),
        ("report run --csv new/a.csv --svg grid.toml --out new/a.html", "is not a folder"),
        ("sweep grid.toml --out new --threads 4 --cores 2", "does not fit"),
        ("sweep grid.toml --out new --device tpu --dry-run", "unknown device"),
        ("sweep grid.toml --out new --slurm --device cpu,ndarray", "give one --device"),
        ("sweep invalid.toml --out new", "algo.batch_size"),
    ] {
        shell.assert_refused(arguments, words);
        assert!(shell.snapshot("") == before && !shell.path("new").exists(), "{arguments}");
    }
}

#[test]
fn a_run_records_the_version_that_wrote_it() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out run"));
    let status: serde_json::Value = serde_json::from_str(&shell.text("run/status.json")).unwrap();
    assert_eq!(status["version"], env!("CARGO_PKG_VERSION"));
}
