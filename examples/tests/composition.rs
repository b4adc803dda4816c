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
    printed(example, "", tempfile::tempdir().unwrap().path()).split_whitespace().last().unwrap().parse().unwrap()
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

/// The number that ends each line which starts with one of `starts`.
fn last_numbers(text: &str, starts: &[&str]) -> Vec<f64> {
    let of = |start: &&str| text.lines().find(|line| line.starts_with(start)).unwrap().rsplit(' ').next().unwrap();
    starts.iter().map(|start| of(start).parse().unwrap()).collect()
}

#[test]
fn the_quick_start_prints_an_action() {
    let action = printed("quick_start", "", tempfile::tempdir().unwrap().path());
    assert!(["Discrete(0)\n", "Discrete(1)\n"].contains(&action.as_str()), "{action}");
}

/// An illegal order would panic.
#[test]
fn dqn_and_ppo_come_within_2_percent_of_the_best_inventory_policy() {
    let folder = tempfile::tempdir().unwrap();
    let text = printed("inventory", "", folder.path());
    for fraction in last_numbers(&text, &["inventory-dqn", "inventory-ppo"]) {
        assert!((0.98..1.005).contains(&fraction), "{text}");
    }
    let log = fs::read_to_string(folder.path().join("runs/inventory-ppo-0/progress.csv")).unwrap();
    assert!(log.lines().next().unwrap().contains("Env/stockoutAverage"));
}

/// Random play scores 22.
#[test]
fn both_custom_losses_learn_to_balance() {
    let text = printed("custom_loss", "", tempfile::tempdir().unwrap().path());
    assert!(last_numbers(&text, &["munchausen", "reinforce"]).iter().all(|score| *score > 150.0), "{text}");
}

#[test]
fn a_registered_torso_is_trained_resumed_played_and_swept_under_three_algorithms() {
    let folder = tempfile::tempdir().unwrap();
    let own = |arguments: &str| printed("residual_torso", arguments, folder.path());
    let read = |name: String| fs::read(folder.path().join(name)).unwrap();
    let small = "minatar-dqn --set model.torso=residual --set torso.channels=4 --set eval.episodes=2";
    for (name, flags) in [
        ("dqn", "--set algo.warmup_steps=200"),
        ("c51", "--set algo.warmup_steps=200 --set model.categorical=true"),
        ("ppo", "--set algo.name=ppo --set sampler.horizon=16 --set algo.ratio_clip=0.2"),
    ] {
        own(&format!("train {small} {flags} --out {name} --steps 1024"));
        own(&format!("train {small} {flags} --out {name}-halves --steps 512"));
        let halfway = read(format!("{name}-halves/model.safetensors"));
        own(&format!("resume {name}-halves --steps 1024"));
        let whole = read(format!("{name}/model.safetensors"));
        assert!(whole == read(format!("{name}-halves/model.safetensors")) && whole != halfway, "{name}");
        assert!(own(&format!("eval {name}/model.safetensors --episodes 2")).starts_with("mean score"));
    }

    let grid = "base = 'minatar-dqn'\n\
        set = { run.steps = 256, model.torso = 'residual', torso.channels = 2, eval.episodes = 1 }\n\
        [[variants]]\n\
        dqn = { algo.warmup_steps = 100 }\n\
        c51 = { algo.warmup_steps = 100, model.categorical = true }\n\
        ppo = { algo.name = 'ppo', sampler.horizon = 16 }";
    fs::write(folder.path().join("grid.toml"), grid).unwrap();
    assert!(own("sweep grid.toml --out swept").ends_with("3 finished\n"));
}

/// So the tutorial's code is compiled and run by the tests above.
#[test]
fn every_block_of_rust_in_the_tutorial_is_part_of_an_example() {
    let crate_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let sources = ["quick_start", "custom_env", "inventory", "residual_torso", "custom_loss"];
    let sources = sources.map(|name| fs::read_to_string(crate_folder.join(format!("examples/{name}.rs"))).unwrap());
    let tutorial = fs::read_to_string(crate_folder.join("../docs/tutorial.md")).unwrap();
    let blocks: Vec<&str> = tutorial.split("```rust\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(blocks.len() >= sources.len());
    for block in blocks {
        assert!(sources.iter().any(|source| source.contains(block)), "no example has:\n{block}");
    }
}
