//! The presets `dqn` and `ppo`, and the forms of settings that let one file serve any environment and length.

use rlburn::prelude::*;
use toml::{Table, Value};

use crate::trials::{Runs, assert_refused};

/// The resolved value of `table.key`, as TOML.
fn resolved(experiment: &Experiment, name: &str) -> Option<String> {
    let (table, key) = name.split_once('.').unwrap();
    experiment.to_toml().unwrap().parse::<Table>().unwrap()[table].get(key).map(Value::to_string)
}

fn on(preset: &str, env: &str) -> Experiment {
    Experiment::preset(preset).unwrap().env(env)
}

#[test]
fn they_need_an_environment_and_then_train_in_any() {
    let runs = Runs::new();
    assert_refused(Experiment::preset("ppo").unwrap().train(runs.path("none")), "env.id");
    for (preset, env) in [("dqn", "acrobot"), ("dqn", "minatar:breakout"), ("ppo", "pendulum"), ("ppo", "doorkey")] {
        let short = on(preset, env).set("run.steps", 256).unwrap().set("sampler.horizon", 128).unwrap();
        let outcome = short.set("eval.episodes", 0).unwrap().train(runs.path(&format!("{preset}-{env}"))).unwrap();
        // One for every 4 steps after the warm-up, or 10 epochs of minibatches of 64.
        let updates = if preset == "dqn" { (256 - 100) / 4 } else { 10 * 256 / 64 };
        assert_eq!(outcome.updates, updates, "{preset} on {env}");
    }
}

#[test]
fn a_section_holds_for_its_observations_unless_a_later_value_replaces_it() {
    let sizes = |experiment: &Experiment| resolved(experiment, "model.hidden_sizes").unwrap();
    assert_eq!(sizes(&on("ppo", "cartpole")), "[64, 64]");
    assert_eq!(sizes(&on("ppo", "minatar:breakout")), "[128]");
    assert_eq!(sizes(&on("ppo", "minatar:breakout").set("model.hidden_sizes", 7).unwrap()), "[7]");
    #[cfg(feature = "atari")]
    assert_eq!(sizes(&on("ppo", "atari:pong")), "[512]");
    // DQN's agent has no `shared_network`.
    assert_eq!(sizes(&on("ppo", "minatar:breakout").set("algo.name", "dqn").unwrap()), "[128]");

    let (_, toml) = Registry::new().presets().into_iter().find(|(name, _)| *name == "ppo").unwrap();
    let copy = Experiment::from_toml(toml).unwrap().env("minatar:breakout");
    assert_eq!(copy.to_toml().unwrap(), on("ppo", "minatar:breakout").to_toml().unwrap());
    let mistyped = Experiment::from_toml(&toml.replace("model.strides", "model.stride")).unwrap();
    assert_refused(mistyped.env("minatar:breakout").to_toml(), "model.stride");
}

#[test]
fn a_share_of_the_run_becomes_a_step() {
    let experiment = on("dqn", "cartpole").set("run.steps", 50_000).unwrap();
    assert_eq!(resolved(&experiment, "agent.epsilon").unwrap(), "[[0, 1.0], [5000, 0.05]]");
    let close = on("dqn", "cartpole").set("agent.epsilon", [("1%", 1.0), ("2%", 0.5)]).unwrap();
    assert_eq!(resolved(&close.set("run.steps", 10).unwrap(), "agent.epsilon").unwrap(), "[[1, 1.0], [2, 0.5]]");
    let negative = experiment.set("agent.epsilon", [("-5%", 1.0)]).unwrap();
    assert_refused(negative.to_toml(), "agent.epsilon");
}

#[test]
fn a_minibatchs_size_stands_in_for_their_number() {
    let runs = Runs::new();
    let short = on("ppo", "cartpole").set("run.steps", 1).unwrap().set("sampler.horizon", 50).unwrap();
    let short = short.set("sampler.envs", 4).unwrap().set("eval.episodes", 0).unwrap();
    assert_eq!(short.train(runs.path("size")).unwrap().updates, 10 * 4);
    assert_eq!(resolved(&short, "algo.minibatches"), None);

    let counted = short.set("algo.minibatches", 2).unwrap();
    assert_eq!(counted.train(runs.path("count")).unwrap().updates, 10 * 2);
    assert_refused(counted.set("algo.minibatch_size", 8).unwrap().to_toml(), "exclude each other");
}
