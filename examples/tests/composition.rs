//! The examples that bring parts of their own, run as a user runs them. `cargo test` builds them first.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

fn run(example: &str, arguments: &str, folder: &Path) -> Output {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples").join(example);
    let output = Command::new(&path).args(arguments.split_whitespace()).current_dir(folder).output();
    output.unwrap_or_else(|cause| panic!("{}: {cause}; `cargo test` with no `--test` builds it", path.display()))
}

fn printed(example: &str, arguments: &str, folder: &Path) -> String {
    let output = run(example, arguments, folder);
    assert!(output.status.success(), "{example} {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn last_number(example: &str) -> f64 {
    printed(example, "", ".".as_ref()).split_whitespace().last().unwrap().parse().unwrap()
}

#[test]
fn every_ball_of_the_custom_environment_is_caught() {
    assert_eq!(last_number("custom_env"), 1.0);
}

/// Random play scores 22.
#[test]
fn the_custom_network_learns_to_balance() {
    assert!(last_number("custom_network") > 150.0);
}

/// Random play finds the goal one time in four.
#[test]
fn the_custom_algorithm_finds_the_goal() {
    assert!(last_number("custom_algorithm") > 0.9);
}

#[test]
fn the_custom_runner_stops_with_cartpole_solved() {
    assert!(last_number("custom_runner") >= 475.0);
}

/// The reward is five steps away, so its value is 0.9⁴.
#[test]
fn replay_alone_gives_the_exact_value() {
    assert_eq!(last_number("replay_alone"), 0.6561);
}

#[test]
fn registered_parts_are_trained_resumed_played_and_swept() {
    let folder = tempfile::tempdir().unwrap();
    let own = |arguments: &str| printed("own_command", arguments, folder.path());
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    assert!(own("presets").starts_with("corridor-advantage"));

    own("train corridor-advantage --set env.length=7 --out whole");
    own("train corridor-advantage --set env.length=7 --out halves --steps 3003");
    own("resume halves --steps 1e4");
    assert!(read("whole/model.safetensors") == read("halves/model.safetensors"));
    // The weights know their corridor's length.
    assert!(own("eval whole/model.safetensors --video walk.gif").starts_with("mean score -7.00 "));
    assert!(read("walk.gif").starts_with(b"GIF89a"));

    let grid = "base = 'corridor-advantage'\nset.run.steps = 1000\ngrid.algo.gap_weight = [0, 0.9]";
    fs::write(folder.path().join("grid.toml"), grid).unwrap();
    assert!(own("sweep grid.toml --out swept").ends_with("2 finished\n"));
    assert!(read("swept/gap_weight=0/seed-0/progress.csv") != read("swept/gap_weight=0.9/seed-0/progress.csv"));

    for (flags, words) in [
        ("--set env.lenght=3", "the nearest is `env.length`"),
        ("--set algo.gap_weight=1", "`algo.gap_weight` must be"),
        ("--env coridor", "the nearest is `corridor`"),
    ] {
        let output = run("own_command", &format!("train corridor-advantage {flags}"), folder.path());
        assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(words), "{flags}");
    }
}
