//! `rlburn report`.

use std::fs;

use serde_json::{Value, json};

use crate::shell::{SHORT, Shell};

/// As rlpyt writes it, with TensorBoard on and its columns in no order.
fn write_rlpyt_run(shell: &Shell, folder: &str, game: &str, score: f64) {
    let params = json!({ "env": { "game": game }, "runner": { "n_steps": 2e5 }, "name": game, "run_ID": folder });
    let header =
        "Return/Average,GameScore/Average,Diagnostics/CumSteps,loss/Average,Diagnostics/CumTime (s),Length/Max";
    let rows = format!("{header}\r\nnan,nan,0,,1.5,nan\r\n1,0.5,100000,0.2,60,9\r\n1,{score},200000,0.1,120,9\r\n");
    fs::create_dir_all(shell.path(folder)).unwrap();
    fs::write(shell.path(&format!("{folder}/params.json")), params.to_string()).unwrap();
    fs::write(shell.path(&format!("{folder}/progress.csv")), rows).unwrap();
}

fn column(report: &Value, name: &str) -> Vec<Value> {
    report["scores"].as_array().unwrap().iter().map(|cell| cell[name].clone()).collect()
}

#[test]
fn a_sweeps_seeds_are_grouped_and_scored_by_their_last_evaluation() {
    let shell = Shell::new();
    let grid = "base = 'cartpole-dqn'\nseeds = [0, 1]\nenvs = ['cartpole-v1', 'acrobot']\nset.run.steps = 1200\n\
        set.eval.episodes = 3\ngrid.algo.n_step = [1, 2]";
    fs::write(shell.path("grid.toml"), grid).unwrap();
    shell.json("sweep grid.toml --out study");
    let report = shell.json("report study study/n_step=1 --out page.html --csv table.csv --svg figures");
    assert_eq!((&report["runs"], &report["unfinished"]), (&json!(8), &json!(0)));
    assert_eq!(column(&report, "variant"), ["n_step=1", "n_step=2", "n_step=1", "n_step=2"]);
    assert_eq!(column(&report, "environment"), ["acrobot", "acrobot", "cartpole", "cartpole"]);

    let score = |seed: u32| {
        let games = shell.text(&format!("study/n_step=2/cartpole-v1/seed-{seed}/evaluations.csv"));
        games.lines().skip(1).map(|game| game.split(',').nth(2).unwrap().parse::<f64>().unwrap()).sum::<f64>() / 3.0
    };
    assert_eq!(report["scores"][3]["score_mean"], (score(0) + score(1)) / 2.0);
    assert_eq!(shell.text("table.csv").lines().count(), 5);
    for figure in ["score-by-steps", "score-by-time", "loss-by-steps", "steps_per_second-by-steps"] {
        assert!(shell.text("page.html").contains(&shell.text(&format!("figures/cartpole-{figure}.svg"))));
    }
}

#[test]
fn runs_that_differ_in_one_setting_are_told_apart_and_a_killed_one_is_flagged() {
    let shell = Shell::new();
    for (folder, flags) in [
        ("a", "--seed 1"),
        ("b", "--seed 2 --workers 1"),
        ("c", "--set algo.double=false"),
        ("d", "--seed 3 --set algo.double=false"),
    ] {
        shell.json(&format!("train cartpole-dqn {SHORT} {flags} --out runs/{folder}"));
    }
    fs::write(shell.path("runs/b/status.json"), r#"{"state":"running","steps":400,"total_steps":900}"#).unwrap();
    let report = shell.json("report runs --out page.html");
    assert_eq!(column(&report, "variant"), ["dqn (algo.double=true)", "dqn (algo.double=false)"]);
    assert_eq!(column(&report, "unfinished"), [1, 0]);
    assert!(shell.text("page.html").contains("unfinished: killed at step 400 of 900"));

    let log = shell.read("runs/a/progress.csv");
    shell.assert_refused("report runs/b --out page.html --csv runs/a/progress.csv", "is a run's log");
    shell.assert_refused("report runs --out runs/a/progress.csv", "only a .html file is replaced");
    assert_eq!(shell.read("runs/a/progress.csv"), log);
}

/// A human scores 14.6 on Pong and 29.6 on Freeway, and random play −20.7 and 0.
#[test]
fn rlpyts_runs_give_the_interquartile_mean_of_human_normalised_scores() {
    let shell = Shell::new();
    for (run, (pong, freeway)) in [(-20.7, 14.8), (14.6, 296.0)].into_iter().enumerate() {
        write_rlpyt_run(&shell, &format!("data/dqn/pong/run_{run}"), "pong", pong);
        write_rlpyt_run(&shell, &format!("data/dqn/freeway/run_{run}"), "freeway", freeway);
    }
    let report = shell.json("report data --out page.html");
    assert_eq!(column(&report, "environment"), ["atari:freeway", "atari:pong", "interquartile mean"]);
    let summary = &report["scores"][2];
    // Of 0, 0.5, 1 and 10. The extremes are sampled one time in 16 each.
    assert_eq!([&summary["low"], &summary["human_normalised"], &summary["high"]], [0.25, 0.75, 5.5]);
    assert_eq!((&summary["runs"], &report["unfinished"]), (&json!(4), &json!(0)));
}

/// Dopamine's QR-DQN has these scores at 1M steps, for which the Atari-5 paper's model gives 42%.
#[test]
fn the_five_games_of_atari_5_give_its_estimate_and_stand_beside_published_curves() {
    let shell = Shell::new();
    let scores = [("battle_zone", 19113.0), ("double_dunk", -17.8), ("name_this_game", 6537.0), ("phoenix", 3733.0)];
    for (game, score) in scores {
        write_rlpyt_run(&shell, &format!("data/qr/{game}/run_0"), game, score);
    }
    assert_eq!(column(&shell.json("report data --out page.html"), "atari_5"), [const { Value::Null }; 5]);
    assert!(!shell.text("page.html").contains("Atari-5"));

    write_rlpyt_run(&shell, "data/qr/qbert/run_0", "qbert", 1829.0);
    let estimate = shell.json("report data --out page.html --svg figures")["scores"][5]["atari_5"].as_f64().unwrap();
    assert!((estimate - 0.42).abs() < 0.005, "{estimate}");
    assert!(shell.text("page.html").contains(&format!("{:.1}%", 100.0 * estimate)));
    assert!(shell.text("figures/atari_qbert-score-by-steps-beside-published.svg").contains("Rainbow (Dopamine"));
}

#[test]
fn a_log_that_is_cut_anywhere_gives_no_score_that_it_did_not_have() {
    let shell = Shell::new();
    write_rlpyt_run(&shell, "run", "pong", 17.25);
    let whole = shell.text("run/progress.csv");
    for length in (0..whole.len()).rev().filter(|length| length % 7 == 0 || whole.len() - length < 30) {
        fs::write(shell.path("run/progress.csv"), &whole[..length]).unwrap();
        let expected = [("120,", json!(17.25)), ("60,", json!(0.5)), ("", Value::Null)];
        let (_, score) = expected.into_iter().find(|(end, _)| whole[..length].contains(end)).unwrap();
        assert_eq!(shell.json("report run --out page.html")["scores"][0]["score_mean"], score, "{length}");
    }
    assert!(shell.text("page.html").contains("unfinished: its log ends at step 0 of 200000"));

    fs::write(shell.path("run/progress.csv"), whole.replace("0.5,", "")).unwrap();
    shell.assert_refused("report run --out page.html", "line 3 has 5 cells");
    fs::write(shell.path("run/progress.csv"), whole.replace("0.5", "half")).unwrap();
    shell.assert_refused("report run --out page.html", "line 3: `GameScoreAverage` must be a number");
    shell.assert_refused("report nowhere --out page.html", "nowhere does not exist");
}

#[test]
fn names_stay_text_in_the_page_the_figures_and_the_table() {
    let shell = Shell::new();
    write_rlpyt_run(&shell, "data/=1+1<script>", "<img src=x>/../..", 1.0);
    shell.json("report data --out page.html --csv table.csv --svg figures");
    let page = shell.text("page.html");
    assert!(!page.contains("<script") && !page.contains("<img") && page.matches("=1+1&lt;script&gt;").count() > 3);
    assert!(shell.text("table.csv").contains(",'=1+1<script>,"));
    assert_eq!(fs::read_dir(shell.path("figures")).unwrap().count(), 3);
}

#[test]
fn a_score_that_is_older_than_the_log_is_given_with_its_own_step() {
    let shell = Shell::new();
    shell.write("run/progress.csv", "CumSteps,GameScoreAverage\n2000,7\n800000,nan\n");
    assert!(shell.said("report run --out page.html").contains("its last score is that of step 2000"));
    assert!(shell.text("page.html").contains("row of step 2000"));
    assert_eq!(column(&shell.json("report run --out page.html"), "score_step"), [2000]);
}

#[test]
fn a_copy_or_a_repeat_of_a_run_is_no_further_seed() {
    let shell = Shell::new();
    for (folder, seed) in [("a", 0), ("again", 0), ("b", 1)] {
        shell.json(&format!("train cartpole-dqn {SHORT} --seed {seed} --out runs/{folder}"));
    }
    shell.copy_in(&shell.path("runs/b"), "runs/backup");
    let said = shell.said("report runs --out page.html");
    assert!(said.contains("runs/backup: it has the settings and the scores of runs/b, so it is a copy"), "{said}");
    assert_eq!(column(&shell.json("report runs --out page.html"), "runs"), [2]);
}

#[test]
fn a_log_that_a_spreadsheet_saved_is_read_and_one_that_cannot_be_is_named_and_left_out() {
    let shell = Shell::new();
    for (run, log) in [
        ("semicolons", "\u{feff}CumSteps;GameScoreAverage\r\n1000;1,5\r\n2000;2,25\r\n"),
        ("tabs", "My run\n\nCumSteps\tGameScoreAverage\n1000\t1.5\n2000\t2.25\n"),
        ("grouped", "CumSteps;GameScoreAverage\n1.000;1\n2.000;2\n"),
        ("broken", "CumSteps,GameScoreAverage\n1000,many\n2000,2\n"),
    ] {
        shell.write(&format!("runs/{run}/progress.csv"), log);
    }
    let report = shell.json("report runs --out page.html");
    assert_eq!(column(&report, "score_mean"), [2.25, 2.25]);
    let left_out = report["left_out"].to_string();
    assert!(left_out.contains("broken/progress.csv: line 2") && left_out.contains("may mark thousands"), "{left_out}");
    assert!(shell.text("page.html").contains("Left out: runs/broken"));
}
