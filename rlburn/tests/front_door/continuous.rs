//! SAC, TQC, TD3 and DDPG, on a task whose answer is known.

use rlburn::Action;
use rlburn::prelude::*;

use crate::tasks;
use crate::trials::{Runs, assert_refused, resumes_exactly};

const ALGORITHMS: [&str; 4] = ["sac", "tqc", "td3", "ddpg"];

fn dial(algorithm: &str) -> Experiment {
    let toml = format!(
        "env.id = 'dial'\nalgo.name = '{algorithm}'\nrun.steps = 3000\nrun.log_every = 500\neval.episodes = 0\n\
         sampler.envs = 2\nmodel.hidden_sizes = [32, 32]\nalgo.discount = 0.5\nalgo.batch_size = 32\n\
         algo.replay_ratio = 16\nalgo.warmup_steps = 400\nalgo.target_tau = 0.05\noptimizer.learning_rate = 3e-3\n"
    );
    Experiment::from_toml(&toml).unwrap().with_registry(&tasks::registry())
}

#[test]
fn each_finds_the_best_action_between_the_bounds_and_its_value() {
    for algorithm in ALGORITHMS {
        let runs = Runs::new();
        dial(algorithm).train(runs.path("run")).unwrap();
        let mut agent = rlburn::load(runs.path("run")).unwrap();
        for (shown, best) in [(-1.0f32, 3.0), (1.0, 5.5)] {
            let Action::Continuous(action) = agent.act(&[shown]).unwrap() else { panic!() };
            assert!((action[0] - best).abs() < 0.25, "{algorithm}: {action:?} is not {best}");
        }
        // The best steps pay 1, so Q is 1 more than the reward. The mean is also over the actions that explored.
        let q = runs.logged("run", "qAverage");
        assert!((1.5..2.1).contains(&q), "{algorithm}: {q}");
    }
}

#[test]
fn each_resumes_exactly_with_priorities_and_normalised_observations() {
    for algorithm in ALGORITHMS {
        let experiment =
            dial(algorithm).set("replay.prioritized", true).unwrap().set("algo.warmup_steps", 102).unwrap();
        assert!(resumes_exactly(&experiment.set("agent.normalize_observations", true).unwrap()), "{algorithm}");
    }
}

#[test]
fn a_run_starts_from_the_actor_the_critics_and_the_temperature_of_another() {
    for algorithm in ALGORITHMS {
        let runs = Runs::new();
        let first = dial(algorithm).set("run.steps", 500).unwrap().set("model.critic_hidden_sizes", [5]).unwrap();
        first.set("agent.critics", 3).unwrap().train(runs.path("first")).unwrap();
        let second = Experiment::preset(algorithm).unwrap().with_registry(&tasks::registry()).env("dial");
        let second = second.set("load.all", runs.path("first")).unwrap().set("run.steps", 10).unwrap();
        second.train(runs.path("second")).unwrap();
        let [first, second] = ["first", "second"].map(|run| rlburn::load(runs.path(run)).unwrap().weights().tensors);
        assert_eq!(first.get("critics.2.head.model.2.weight").unwrap().shape[1], 5);
        assert!(first == second, "{algorithm}");
    }
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    let train = |algorithm, name, value: i64| dial(algorithm).set(name, value)?.train(Runs::new().path("run"));
    assert_refused(train("sac", "agent.quantiles", 5), "`tqc` learns quantiles");
    assert_refused(train("sac", "algo.n_step", 3), "`algo.n_step` must be 1");
    assert_refused(train("tqc", "algo.dropped_quantiles", 25), "must be below `agent.quantiles`");
    assert_refused(train("td3", "algo.policy_delay", 0), "`algo.policy_delay` must be at least 1");
    assert_refused(train("ddpg", "agent.critics", 0), "`agent.critics` must be at least 1");
    assert_refused(train("td3", "agent.observation_clip", 5), "needs `agent.normalize_observations`");
    assert_refused(dial("sac").env("cartpole").to_toml(), "`sac` needs continuous actions");
}
