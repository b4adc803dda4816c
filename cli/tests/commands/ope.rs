//! Recording episodes, and judging a policy by them.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::shell::{SHORT, Shell, assert_close, numbers};

const QUICK: &str = "--set fqe.passes=2 --set ope.resamples=20";

impl Shell {
    /// A state dict of rlpyt's MLP that pushes the cart to the right if this sum of the pole's angle and speed is above
    /// 0.
    fn write_mlp(&self, name: &str, [angle, speed]: [f32; 2]) {
        let header = json!({
            "model.0.weight": { "dtype": "F32", "shape": [2, 4], "data_offsets": [0, 32] },
            "model.0.bias": { "dtype": "F32", "shape": [2], "data_offsets": [32, 40] },
            "model.2.weight": { "dtype": "F32", "shape": [2, 2], "data_offsets": [40, 56] },
            "model.2.bias": { "dtype": "F32", "shape": [2], "data_offsets": [56, 64] },
        })
        .to_string();
        let values =
            [0., 0., -angle, -speed, 0., 0., angle, speed, 0., 0., 1., 0., 0., 1., 0., 0.].map(f32::to_le_bytes);
        let parts = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), values.as_flattened()];
        fs::write(self.path(name), parts.concat()).unwrap();
    }

    fn lines(&self, name: &str) -> Vec<Value> {
        self.text(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Importance sampling shows that the probabilities which are recorded are those which are judged.
#[test]
fn each_memoryless_agent_gets_its_own_return_from_its_own_logs() {
    let shell = Shell::new();
    let cartpoles = shell.presets().into_iter().filter(|name| name.starts_with("cartpole"));
    for preset in cartpoles.chain(["doorkey-ceer".into(), "pendulum-ppo".into()]) {
        shell.json(&format!("train {preset} {} --out {preset}", shell.short_flags(&preset)));
        let played = shell.json(&format!("eval {preset} --episodes 5 --epsilon 0.3 --record logs.json"));
        let judge = format!("ope {preset} --data logs.json --gamma 1 --epsilon 0.3 {QUICK}");
        match preset.as_str() {
            "cartpole-r2d1" | "cartpole-ppo-lstm" | "cartpole-oc" | "cartpole-ioc" => {
                shell.assert_refused(&judge, "cannot be judged from logs")
            }
            "pendulum-ppo" => shell.assert_refused(&judge, "needs discrete actions"),
            _ => {
                let judged = shell.json(&judge);
                assert!(judged["episodes"] == 5 && judged["dm"]["value"].is_number(), "{preset}");
                for value in [&judged["v_behavior"], &judged["is"]["value"], &judged["wis"]["value"]] {
                    assert!((numbers(value)[0] - numbers(&played["score_mean"])[0]).abs() < 1e-3, "{preset}: {judged}");
                }
            }
        }
    }
}

#[test]
fn a_recording_has_each_actions_probability_and_tells_time_limits_apart() {
    let shell = Shell::new();
    shell.write_mlp("mlp.safetensors", [1.0, 1.0]);
    let play = "eval mlp.safetensors --env cartpole --episodes 30 --epsilon 0.8 --set eval.step_limit=40";
    assert_eq!(shell.json(&format!("{play} --record new/logs.json")), shell.json(play));

    let (mut others, mut steps, mut cut) = (0.0, 0.0, 0);
    for line in shell.lines("new/logs.json") {
        let len = line["t"].as_array().unwrap().len();
        for row in 0..len {
            let seen = numbers(&line["obs"][row]);
            let is_greedy = line["actions"][row] == usize::from(seen[2] + seen[3] > 0.0);
            assert_close(&line["action_prob"][row], &if is_greedy { 0.6 } else { 0.4 }.into());
            (others, steps) = (others + f64::from(!is_greedy), steps + 1.0);
        }
        let last = numbers(&line["new_obs"][len - 1]);
        assert_eq!(line["terminateds"][len - 1], last[2].abs() > 12f64.to_radians());
        assert_eq!(line["truncateds"][len - 1], len == 40 && line["terminateds"][len - 1] == false);
        cut += usize::from(line["truncateds"][len - 1] == true);
    }
    assert!((others / steps - 0.4).abs() < 0.06 && (1..30).contains(&cut));
    shell.assert_refused(&format!("{play} --record mlp.safetensors"), "only a .json file is replaced");
}

/// The poor policy leads to states that the logs seldom show, where a plain MLP's values run away.
#[test]
fn logs_of_a_middling_policy_rank_a_poor_and_a_good_one() {
    let shell = Shell::new();
    let policies = [("poor", [-1.0, -1.0], 0.1), ("middling", [1.0, 0.0], 0.3), ("good", [3.0, 1.0], 0.1)];
    policies.iter().for_each(|(name, weights, _)| shell.write_mlp(name, *weights));
    shell.json("eval middling --env cartpole --epsilon 0.3 --episodes 200 --record logs.json");
    for (name, _, epsilon) in policies {
        let scores =
            numbers(&shell.json(&format!("eval {name} --env cartpole --epsilon {epsilon} --seed 1"))["scores"]);
        // About 9, 28 and 50.
        let real = scores.iter().map(|score| (1.0 - 0.98f64.powf(*score)) / 0.02).sum::<f64>() / 100.0;
        let judged = shell.json(&format!("ope {name} --data logs.json --epsilon {epsilon} --gamma 0.98 --threads 1"));
        for estimator in ["dm", "dr"] {
            assert!((numbers(&judged[estimator]["value"])[0] - real).abs() < 6.0, "{name}, really {real}: {judged}");
        }
    }
}

#[test]
fn without_probabilities_only_dm_is_given_and_mistakes_are_named() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out run"));
    shell.json("eval run --episodes 3 --record logs.json");
    fs::write(shell.path("bare.json"), shell.text("logs.json").replace("\"action_", "\"unused_")).unwrap();
    let judged = shell.json(&format!("ope run --data bare.json {QUICK}"));
    assert!(judged["dm"]["low"].is_number() && ["dr", "is", "wis"].iter().all(|name| judged[name].is_null()));
    assert!(judged["unavailable"]["dr"].as_str().unwrap().contains("`action_prob`"));

    for (flags, words) in [
        ("--data nowhere.json", "nowhere.json: there is no such file"),
        ("--data run/config.toml", "config.toml, line 1: it is not one whole JSON object"),
        ("--data logs.json --gamma 1.5", "discount"),
        ("--data logs.json --epsilon -1", "epsilon"),
        ("--data logs.json --time-limit 2", "past the time limit of 2"),
        ("--data logs.json --set fqe.pases=3", "fqe.passes"),
    ] {
        shell.assert_refused(&format!("ope run {flags}"), words);
    }
}

/// The logged policy picks at random while the pole leans left, and always pushes left while it leans right.
#[test]
fn logs_with_a_step_on_each_line_and_a_hole_in_one_state_get_a_warning() {
    let shell = Shell::new();
    shell.write_mlp("mlp.safetensors", [1.0, 1.0]);
    let episode = |index: usize| {
        let [left, right] = [-1, 1].map(|angle| [0, 0, angle, 0]);
        let first = json!({ "obs": left, "new_obs": right, "actions": index % 2, "rewards": 0, "dones": false });
        let last = json!({ "obs": right, "new_obs": left, "actions": 0, "rewards": 1, "dones": true });
        format!("{first}\n{last}\n")
    };
    fs::write(shell.path("logs.json"), String::from_iter((0..40).map(episode))).unwrap();
    let judged = shell.json(&format!("ope mlp.safetensors --data logs.json {QUICK}"));
    let example = "such as action 1 at the observation [0.0, 0.0, 1.0, 0.0]";
    assert!(judged["episodes"] == 40 && judged["warnings"].to_string().contains(example), "{judged}");
}

#[test]
#[ignore = "reads the reference data"]
fn rllibs_files_give_the_returns_that_it_does() {
    let folder = PathBuf::from(std::env::var_os("RLBURN_FIXTURES").expect("set RLBURN_FIXTURES")).join("ope");
    let shell = Shell::new();
    shell.write_mlp("mlp.safetensors", [1.0, 1.0]);
    let judge = |name: &str| {
        fs::copy(folder.join(name), shell.path("logs.json")).unwrap();
        format!("ope mlp.safetensors --data logs.json --epsilon 0.1 {QUICK}")
    };
    for (name, expected) in [
        ("cartpole/small.json", [102.0, 3.0, 28.0816, 10.7561]),
        ("cartpole/large.json", [4137.0, 21.0, 86.0383, 2.5210]),
    ] {
        let judged = shell.json(&judge(name));
        assert_close(
            &json!(["steps", "episodes", "v_behavior", "v_behavior_std"].map(|key| &judged[key])),
            &json!(expected),
        );
    }
    shell.assert_refused(&judge("pendulum/small.json"), "these actions are continuous");
}
