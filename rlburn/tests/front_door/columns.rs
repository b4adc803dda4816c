//! Masks, further parts, vectors of choices, metrics and normalisation, in every algorithm that takes them.

use rlburn::prelude::*;

use crate::tasks;
use crate::trials::{DISCRETE, Runs, assert_refused, experiment, resumes_exactly, score};

/// The algorithms whose `score` in `env` is not 1, and those scores.
fn failures(
    env: &str,
    change: impl Fn(Experiment, &str) -> Result<Experiment>,
) -> Vec<(&'static str, &'static str, f64)> {
    let of = |(name, further)| (name, further, score(&change(experiment(env, name, further), name).unwrap()));
    DISCRETE.into_iter().map(of).filter(|(.., score)| *score != 1.0).collect()
}

#[test]
fn no_algorithm_takes_an_illegal_action_or_counts_on_one() {
    // These bootstrap from the value of a state, which a mask that no network sees does not decide.
    let values_states = |name: &str| ["sac-v", "oc", "ioc"].contains(&name);
    assert_eq!(failures("fork", |experiment, name| experiment.set("env.shows_door", values_states(name))), []);
}

#[test]
fn every_algorithm_reads_every_part() {
    assert_eq!(failures("parts", |experiment, _| experiment.set("algo.discount", 0.5)), []);
}

#[test]
fn every_algorithm_tells_far_values_apart_once_it_normalises_them() {
    assert_eq!(failures("far", |experiment, _| experiment.set("agent.normalize_observations", true)), []);
    assert!(score(&experiment("far", "dqn", "")) < 0.7);
}

/// The agent that acts is then a copy. Random play scores 0.5, and with ε = 0.5 the best is 0.75.
#[test]
fn an_asynchronous_run_acts_on_the_latest_statistics() {
    for (name, further) in [("dqn", ""), ("sql", "agent.temperature = 0.02")] {
        let runs = Runs::new();
        let further = format!(
            "{further}\nagent.normalize_observations = true\nrun.asynchronous = true\nrun.episode_window = 1000"
        );
        experiment("far", name, &further).train(runs.path("run")).unwrap();
        assert!(runs.logged("run", "GameScoreAverage") > 0.7, "{name}");
    }
}

#[test]
fn latents_are_replayed_with_the_parts_and_the_mask_beside_them() {
    let latents =
        experiment("lamp", "dqn", "model.stop_conv_grad = true\nagent.store_latent = true\nalgo.discount = 0.5");
    assert_eq!(score(&latents), 1.0);
    assert!(resumes_exactly(&latents));
}

#[test]
fn runs_with_columns_resume_exactly() {
    for (name, further) in DISCRETE.into_iter().filter(|(name, _)| *name != "a3c") {
        assert!(resumes_exactly(&experiment("fork", name, further)), "{name}");
        let normalising = experiment("parts", name, further).set("agent.normalize_observations", true).unwrap();
        assert!(resumes_exactly(&normalising), "{name}");
    }
}

#[test]
fn the_policy_gradients_pick_vectors_of_choices() {
    for (name, further) in DISCRETE.into_iter().filter(|(name, _)| ["a2c", "a3c", "ppo"].contains(name)) {
        for is_binary in [false, true] {
            let locks = experiment("locks", name, further).set("env.is_binary", is_binary).unwrap();
            assert_eq!(score(&locks), 1.0, "{name}");
            // The first element is right half of the time, and the second always.
            let masked = locks.set("env.is_masked", true).unwrap().set("eval.episodes", 2000).unwrap();
            assert!((score(&masked) - 0.75).abs() < 0.02, "{name}");
        }
    }
    for name in ["dqn", "sac-v", "oc"] {
        assert_refused(experiment("locks", name, "").to_toml(), "these algorithms would fit: a3c, a2c, ppo");
    }
}

/// With ε = 0.5, the greedy way is taken three times in four.
#[test]
fn an_environments_metric_is_logged_and_evaluated() {
    let runs = Runs::new();
    let dqn = experiment("fork", "dqn", "");
    dqn.train(runs.path("run")).unwrap();
    assert!((runs.logged("run", "Env/was_openAverage") - 0.75).abs() < 0.04);
    assert_eq!(dqn.evaluate(runs.path("run")).unwrap().metrics, [("was_open", 1.0)]);
}

#[test]
fn a_loaded_agent_needs_its_columns_and_obeys_them() {
    let runs = Runs::new();
    experiment("fork", "dqn", "").train(runs.path("run")).unwrap();
    let mut agent = rlburn::load(runs.path("run")).unwrap();
    assert_refused(agent.act(&[1i64]), "also shown `action_mask`");
    assert_refused(agent.act_with(&[1i64], |_| Ok(())), "was not written");
    assert_refused(agent.act_with(&[1i64], |columns| columns.action_mask([false; 3])), "allows no action");
    assert_refused(agent.act_with(&[3i64], |columns| columns.action_mask([true; 3])), "an index below 3");
    assert_eq!(agent.act_with(&[1i64], |columns| columns.action_mask([true; 3])).unwrap(), Action::Discrete(2));
    assert_eq!(
        agent.act_with(&[1i64], |columns| columns.action_mask([true, false, false])).unwrap(),
        Action::Discrete(0)
    );

    let elsewhere = Experiment::new().with_registry(&tasks::registry()).env("far");
    assert_refused(elsewhere.evaluate(runs.path("run")), "these weights are for fork");
}
