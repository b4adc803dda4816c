//! Grids of runs.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::shell::{Shell, wait_until};

const HEAD: &str = "base = 'cartpole-dqn'\nseeds = [0, 1]\n\
    [set]\nrun.steps = 3e3\nrun.checkpoint_every = 500\nalgo.batch_size = 8\neval.episodes = 2\n";
const GRID: &str = "[grid]\nalgo.n_step = [1, 2]\n'model.hidden_sizes' = [4, 8, [4, 4]]\n";

fn folders(report: &Value, state: &str) -> Vec<String> {
    let runs = report["runs"].as_array().unwrap().iter().filter(|run| run["state"] == state);
    runs.map(|run| run["folder"].as_str().unwrap().into()).collect()
}

/// After a KILL, the runs that were going outlive the sweep.
#[test]
fn a_sweep_that_is_cut_short_ends_with_twelve_whole_runs() {
    let shell = Shell::new();
    shell.write("grid.toml", &[HEAD, GRID].concat());
    let names = folders(&shell.json("sweep grid.toml --out whole --dry-run"), "new");
    assert!(names.len() == 12 && names[5] == "whole/n_step=2/hidden_sizes=4_4/seed-0" && !shell.path("whole").exists());
    assert_eq!(folders(&shell.json("sweep grid.toml --out whole"), "finished"), names);
    shell.json(&format!("train {}/config.toml --out alone", names[5]));
    assert!(shell.results("alone") == shell.results(&names[5]) && shell.results("alone") != shell.results(&names[4]));

    for signal in ["KILL", "TERM"] {
        let (sweep, own) =
            (format!("sweep grid.toml --out {signal} --cores 2"), |name: &str| name.replace("whole", signal));
        let mut child = shell.command(&sweep).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| shell.path(&own(&names[5])).join("checkpoints").exists());
        assert!(Command::new("kill").args([format!("-{signal}"), child.id().to_string()]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), (signal == "TERM").then_some(143));

        let halfway = shell.json(&format!("{sweep} --status"));
        assert!(folders(&halfway, "new").len() >= 2 && (signal == "KILL" || halfway["running"] == 0), "{halfway}");
        let logs =
            || Vec::from_iter(folders(&halfway, "finished").iter().map(|run| shell.text(&format!("{run}/output.log"))));
        let before = logs();
        assert!(shell.json(&sweep)["finished"] == 12 && before.len() >= 4 && logs() == before);
        assert!(names.iter().all(|name| shell.results(&own(name)) == shell.results(name)));
    }
}

#[test]
#[cfg(feature = "atari")]
fn a_suite_stands_for_its_games() {
    let shell = Shell::new();
    for (games, count) in [("'atari-5'", 5), ("'atari-100k'", 26), ("'atari-57'", 57), ("['Atari-5', 'pong']", 6)] {
        shell.write("grid.toml", &format!("base = 'atari-fast'\ngames = {games}"));
        let runs = folders(&shell.json("sweep grid.toml --out study --status"), "new");
        assert!(runs.len() == count && runs.contains(&"study/qbert/seed-0".into()), "{runs:?}");
    }
}

#[test]
fn a_run_is_known_by_its_settings_and_not_by_its_place_or_name() {
    let shell = Shell::new();
    shell.write("grid.toml", &format!("{HEAD}[grid]\nalgo.n_step = [1, 2]"));
    let first = folders(&shell.json("sweep grid.toml --out all"), "finished");
    // As a release would have written it that lacked a setting.
    let config = format!("{}/config.toml", first[0]);
    shell.write(&config, &shell.text(&config).replace("weights_every = 0\n", ""));

    let variants = "[[variants]]\nlong = { algo.n_step = 4 }\nshort.algo.n_step = 1\nagain = { 'algo.n_step' = 1.0 }";
    shell.write("grid.toml", &format!("{HEAD}sampler.workers = 1\n{variants}"));
    let changed = shell.json("sweep grid.toml --out all --status");
    assert_eq!(folders(&changed, "finished"), ["all/n_step=1/seed-0", "all/n_step=1/seed-1"]);
    assert_eq!(folders(&changed, "new"), ["all/long/seed-0", "all/long/seed-1"]);

    shell.write("grid.toml", &format!("{HEAD}algo.discount = 0.5\n[grid]\nalgo.n_step = [1]"));
    let other = shell.json("sweep grid.toml --out all --status");
    assert_eq!(folders(&other, "new"), ["all/n_step=1/seed-0-2", "all/n_step=1/seed-1-2"]);
}

#[test]
fn a_run_that_fails_stops_no_other_and_a_mistake_in_the_file_starts_none() {
    let shell = Shell::new();
    shell.write("grid.toml", &format!("envs = ['acrobot']\n{HEAD}[grid]\nalgo.discount = [7, 0.9]"));
    shell.assert_refused(
        "sweep grid.toml --out all --dry-run",
        "all/discount=7/acrobot/seed-1: setting `algo.discount`",
    );
    let output = shell.run("sweep grid.toml --out all --json");
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("warning: 2 of the 4 runs cannot start"));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(json!([output.status.code(), report["failed"], report["finished"]]), json!([1, 2, 2]));
    assert!(report["runs"][0]["error"].as_str().unwrap().contains("algo.discount"));
    assert!(shell.text("all/discount=0.9/acrobot/seed-1/config.toml").contains("acrobot"));

    let many = Vec::from_iter(0..100);
    for (text, words) in [
        (format!("{HEAD}[grid]\nalgo.nstep = [1]"), "grid.toml, [grid]: unknown setting `algo.nstep`; the nearest is"),
        (format!("{HEAD}[grid]\nalgo.n_step = 1"), "must be a list of values"),
        (format!("{HEAD}[[variants]]\nsmall = 1"), "variant `small` must be a table"),
        (format!("{HEAD}[grid]\na.b = {many:?}\nc.d = {many:?}"), "limit of 10000"),
        (format!("seed = [1]\n{HEAD}"), "unknown field `seed`"),
        ("games = 'atari-10'".into(), "no suite `atari-10`, only `atari-5`"),
        ("seeds = [1]".into(), "`base` must name a preset"),
    ] {
        shell.write("grid.toml", &text);
        shell.assert_refused("sweep grid.toml --out none", words);
    }
    assert!(!shell.path("none").exists());
}

#[test]
fn what_a_user_named_stays_text_in_slurms_script() {
    let (shell, out) = (Shell::new(), "it's \"$(touch gotcha)\" `touch gotcha`\n#SBATCH é");
    shell.write("grid.toml", &format!("{HEAD}[[variants]]\n'../$(touch gotcha); x' = {{}}"));
    let sweep =
        |flags: &str| shell.command(&format!("sweep grid.toml {flags} --out")).arg(out).output().unwrap().stdout;
    fs::write(shell.path("sweep.sh"), sweep("--slurm --dry-run")).unwrap();
    sweep("");
    let run = format!("{out}/touch_gotcha_x/seed-1");
    fs::remove_file(shell.path(&run).join("output.log")).unwrap();

    let task =
        Command::new("bash").current_dir(shell.path("")).env("SLURM_ARRAY_TASK_ID", "1").arg("sweep.sh").status();
    assert!(task.unwrap().success() && shell.text(&format!("{run}/output.log")).contains("the run finished at step"));
    assert!(!shell.path("gotcha").exists());
}
