//! Training, evaluating, and being refused.

use std::fs;

use serde_json::Value;

use crate::shell::{SHORT, Shell};

#[test]
fn eval_plays_the_saved_weights_as_the_run_did() {
    let shell = Shell::new();
    let trained = shell.json("train cartpole-dqn --steps 5000 --seed 7");
    let played = shell.json("eval runs/cartpole-dqn --seed 7");
    assert_eq!((&played["episodes"], &played["score_mean"]), (&100.into(), &trained["score_mean"]));
    let at_random = shell.json("eval runs/cartpole-dqn/model.safetensors --epsilon 1");
    assert!((18.0..27.0).contains(&at_random["score_mean"].as_f64().unwrap()));
    shell.assert_refused("eval runs/cartpole-dqn --env acrobot", "observations of shape [4]; acrobot has [6]");
    shell.assert_refused("eval runs/cartpole-dqn/progress.csv", "not a whole PyTorch or safetensors file");
}

#[test]
fn the_first_row_of_loaded_weights_is_their_score_and_not_that_of_random_play() {
    let shell = Shell::new();
    let trained = shell.json("train cartpole-dqn --steps 5000 --seed 7 --out first");
    shell.json("train cartpole-dqn --steps 4 --seed 7 --load-all first --set run.evaluate_at_logs=true --out second");
    let episodes = shell.text("second/evaluations.csv");
    let scores =
        episodes.lines().filter(|episode| episode.starts_with("0,")).map(|episode| episode.split(',').nth(2).unwrap());
    assert_eq!(scores.map(|score| score.parse::<f64>().unwrap()).sum::<f64>() / 100.0, trained["score_mean"]);
}

#[test]
fn an_evaluation_says_how_many_episodes_a_limit_cut_off() {
    let shell = Shell::new();
    let said = shell.said(&format!("train cartpole-dqn {SHORT} --set eval.step_limit=3 --out run"));
    assert!(said.contains("a step limit cut off 2 of those 2 episodes"));
    for limit in ["eval.step_limit=20", "env.step_limit=20"] {
        let played = shell.json(&format!("eval run --epsilon 1 --set {limit}"));
        let at_limit = played["lengths"].as_array().unwrap().iter().filter(|length| **length == 20).count() as u64;
        // A few fall on that very step.
        assert!((at_limit - 10..=at_limit).contains(&played["truncated"].as_u64().unwrap()) && at_limit < 90);
    }
    assert_eq!(shell.json("eval run --epsilon 1")["truncated"], 0);
    let output = shell.run("eval run --set eval.step_limit=3");
    assert!(String::from_utf8_lossy(&output.stdout).contains("a step limit cut off 100 of them"));
}

#[test]
fn a_mistake_is_refused_before_any_work_with_its_cause() {
    let shell = Shell::new();
    for (arguments, words) in [
        ("train cartpol-dqn", "the nearest is `cartpole-dqn`"),
        ("train missing.toml", "missing.toml"),
        ("train cartpole-dqn --env acrobat", "the nearest is `acrobot`"),
        ("train cartpole-dqn --env pendulum", "discrete actions"),
        ("train cartpole-sql --env pendulum", "would fit: sac-v, sac, tqc, td3, ddpg, oc, ioc, a3c, a2c, ppo"),
        ("train pendulum-sac-v --set agent.gumbel=true", "`agent.gumbel` needs discrete actions"),
        ("train pendulum-sac-v --set agent.temperature=auto", "expected \"learned\", a number"),
        ("train pendulum-sac-v --set agent.temperature=0", "`agent.temperature` must be above 0"),
        ("train cartpole-oc --set algo.n_step=3", "`algo.n_step` must be 1"),
        ("train cartpole-sql --set model.noisy=true", "`model.noisy` must be false"),
        ("train cartpole-ppo --set algo.minibatches=1000", "`algo.minibatches`"),
        ("train cartpole-ppo --set replay.size=10", "unknown setting `replay.size`"),
        ("train fourrooms-oc --set env.goal=6,6", "`env.goal` must be an open cell"),
        ("train cartpole-dqn --device cuda:first", "a GPU's number"),
        ("train cartpole-dqn --device gpu", "an NVIDIA GPU is `cuda`"),
        ("train cartpole-dqn --threads 0", "--threads"),
        ("train cartpole-dqn --steps 0", "`run.steps` must be at least 1"),
        ("train cartpole-dqn --steps 1.5", "whole number"),
        ("train cartpole-dqn --set algo.nstep=3", "the nearest is `algo.n_step`"),
        ("train cartpole-dqn --set algo.learning_rate=1e-3", "the nearest is `optimizer.learning_rate`"),
        ("train cartpole-dqn --set algo.discount=1.5", "`algo.discount` must be at least 0 and at most 1, but is 1.5"),
        ("train cartpole-dqn --set algo.discount=nan", "`algo.discount`"),
        ("train cartpole-dqn --set algo.batch_size=-3", "`algo.batch_size` cannot be -3"),
        ("train cartpole-dqn --set algo.name=dqm", "the nearest is `dqn`"),
        ("train cartpole-dqn --set sampler.envs=1e6", "`sampler.envs`"),
        ("train cartpole-dqn --set replay.size", "table.key=value"),
        ("train cartpole-dqn --set replay.size=1e12", "`replay.size` must be at least 1 and at most"),
        ("train cartpole-dqn --set model.recurrent=true", "must be `r2d1`"),
        ("bench updates", "the nearest is `update`"),
        ("presets pnog", "the nearest is `pong`"),
        ("eval nowhere", "nowhere"),
    ] {
        shell.assert_refused(arguments, words);
    }
    assert_eq!(fs::read_dir(shell.path("")).unwrap().count(), 0);
}

#[test]
fn a_folder_that_holds_a_run_is_never_overwritten() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out run"));
    let files = || ["config.toml", "progress.csv", "model.safetensors"].map(|name| shell.read(&format!("run/{name}")));
    let before = files();
    shell.assert_refused("train acrobot-dqn --out run", "already holds a run");
    assert!(files() == before);
}

#[test]
fn a_file_as_people_type_it_gives_the_same_settings() {
    let shell = Shell::new();
    let clean = "[run]\nsteps = 100\n[env]\nid = \"cartpole\"\n[algo]\ndiscount = 1.0\n[replay]\nsize = 1000000\n";
    let typed = "\u{feff}run.steps = 1e2\r\nenv = { id = 'CartPole-v1' }\r\n[algo]\r\ndiscount=1\r\n\
        [replay]\r\nsize = 1_000_000";
    for (name, text) in [("clean", clean), ("typé", typed), ("wrong", "[env]\nid = 'cartpole'\n\n[run]\nstep = 5")] {
        fs::write(shell.path(&format!("{name}.toml")), text).unwrap();
    }
    let [clean, typed] = ["clean", "typé"].map(|name| shell.json(&format!("train {name}.toml"))["folder"].clone());
    let config = |folder: Value| shell.read(&format!("{}/config.toml", folder.as_str().unwrap()));
    assert!(config(clean) == config(typed));
    shell.assert_refused(
        "train wrong.toml",
        "wrong.toml, line 5: unknown setting `run.step`; the nearest is `run.steps`",
    );
}

#[test]
#[cfg(feature = "atari")]
fn atari_names_carry_their_settings_into_the_weights() {
    let shell = Shell::new();
    shell.json(&format!("train pong --env ALE/Breakout-v5 {SHORT} --out run"));
    let played = shell.json("eval run --episodes 1 --set eval.step_limit=5");
    assert_eq!(
        (&played["env"], &played["env_settings"]["sticky_probability"]),
        (&"atari:breakout".into(), &0.25.into())
    );
    shell.assert_refused("eval run --env atari:pong", "with the actions");
    shell.assert_refused("train pong --env atari:brakeout", "the nearest is `breakout`");
    shell.assert_refused("train pong --env Pong-v4", "the nearest is `atari:pong`");
}

#[test]
fn each_workload_gives_a_rate() {
    let workloads =
        if cfg!(feature = "atari") { &["update", "emulate", "pong", "cartpole", "replay"][..] } else { &["cartpole"] };
    for workload in workloads {
        assert!(
            Shell::new().json(&format!("bench {workload} --seconds 0.01 --set replay.size=320"))["rate"].as_f64()
                > Some(0.0)
        );
    }
}

#[test]
#[cfg(feature = "atari")]
fn the_manual_names_every_setting() {
    let (shell, manual) = (Shell::new(), include_str!("../../../docs/settings.md"));
    let pages = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/algorithms")).unwrap();
    let pages: String = pages.map(|page| fs::read_to_string(page.unwrap().path()).unwrap()).collect();
    for preset in shell.presets().into_iter().filter(|name| !name.starts_with("atari")) {
        shell.json(&format!(
            "train {preset} {} --steps 16 --out {preset}",
            shell.short_flags(&preset).replace("--steps 4e2", "")
        ));
        for (table, keys) in shell.text(&format!("{preset}/config.toml")).parse::<toml::Table>().unwrap() {
            let section = manual.split("\n## ").find(|section| section.starts_with(&format!("{table}\n"))).unwrap();
            for key in keys.as_table().unwrap().keys() {
                assert!(
                    section.contains(&format!("`{key}`")) || pages.contains(&format!("`{table}.{key}`")),
                    "{table}.{key}"
                );
            }
        }
    }
}

#[test]
#[cfg(not(feature = "cuda"))]
fn a_gpu_is_refused_in_one_line_by_a_build_that_has_no_cuda() {
    Shell::new().assert_refused("train cartpole-dqn --device cuda", "the cargo feature `cuda`");
}

#[test]
#[cfg(feature = "ndarray")]
fn every_kind_of_network_agrees_on_both_cpu_backends() {
    let small = "--set model.hidden_sizes=8 --set model.fc_size=8 --set model.lstm_size=8";
    let found = Shell::new().json(&format!("check --device ndarray --seconds 0 {small}"));
    assert!(found["agrees"] == true && found["networks"].as_array().unwrap().len() > 20);
}
