//! Short runs of each algorithm.

use std::path::PathBuf;

use rlburn::prelude::*;
use tempfile::TempDir;

use crate::tasks;

/// Every algorithm and kind of network that picks discrete actions, as its name and the further settings that it needs.
pub(crate) const DISCRETE: [(&str, &str); 18] = [
    ("dqn", ""),
    (
        "dqn",
        "algo.double = true\nalgo.n_step = 2\nreplay.prioritized = true\nreplay.compress = true\nmodel.dueling = true",
    ),
    ("dqn", "model.categorical = true\nmodel.v_min = -1\nmodel.v_max = 2\nmodel.atoms = 16"),
    ("dqn", "model.quantiles = 4\nalgo.double = true"),
    ("dqn", "model.quantiles = 4\nmodel.implicit_quantiles = true\nalgo.munchausen = true"),
    (
        "r2d1",
        "model.fc_size = 32\nmodel.lstm_size = 32\nalgo.burn_in_steps = 0\nalgo.sequence_steps = 2\n\
         algo.state_interval = 1\nalgo.n_step = 1",
    ),
    ("ceer", "algo.graph_share = 0.5\nalgo.policy_weight = 0"),
    ("averaged-dqn", "algo.double = true"),
    ("sql", "agent.temperature = 0.02\nalgo.kl_penalty = true"),
    ("maxsqn", "agent.temperature = 0.02"),
    ("sac-v", "agent.temperature = 0.05\noptimizer.actor_learning_rate = 3e-3"),
    ("sac-v", "agent.temperature = 0.05\noptimizer.actor_learning_rate = 3e-3\nagent.gumbel = true"),
    ("oc", "agent.options = 2\noptimizer.policy_learning_rate = 3e-3\nalgo.entropy_coefficient = 0.05"),
    ("ioc", "agent.options = 2\noptimizer.policy_learning_rate = 3e-3\nalgo.entropy_coefficient = 0.05"),
    ("a2c", ""),
    ("a3c", "sampler.workers = 2\noptimizer.critic_learning_rate = 5e-3"),
    ("ppo", "algo.ratio_clip = 0.2"),
    ("pqn", "algo.minibatches = 2\nalgo.lambda = 0"),
];

/// Settings under which `algorithm` solves a task of a few states.
pub(crate) fn experiment(env: &str, algorithm: &str, further: &str) -> Experiment {
    let mut toml = format!(
        "env.id = '{env}'\nalgo.name = '{algorithm}'\nrun.steps = 6000\nrun.log_every = 3000\nsampler.envs = 8\n\
         model.hidden_sizes = [32]\nmodel.channels = [4]\nmodel.kernel_sizes = [1]\nmodel.strides = [1]\n\
         model.paddings = [0]\noptimizer.learning_rate = 5e-3\nagent.eval_epsilon = 0\n{further}\n"
    );
    let is_actor_critic = ["a2c", "a3c", "ppo"].contains(&algorithm);
    if is_actor_critic {
        toml += "agent.greedy_evaluation = true\n";
    } else if !algorithm.ends_with("oc") {
        toml += "agent.epsilon = 0.5\n";
    }
    if is_actor_critic || algorithm == "pqn" {
        toml += "sampler.horizon = 4\n";
    } else {
        toml += "algo.warmup_steps = 200\nalgo.batch_size = 32\nalgo.replay_ratio = 4\nreplay.size = 2000\n\
                 algo.target_period_updates = 10\nalgo.target_tau = 1\n";
    }
    Experiment::from_toml(&toml).unwrap().with_registry(&tasks::registry())
}

/// A folder for runs, which goes when this does.
pub(crate) struct Runs(TempDir);

impl Runs {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn weights(&self, run: &str) -> Vec<u8> {
        std::fs::read(self.path(run).join("model.safetensors")).unwrap()
    }

    /// The last value of a column of a run's log.
    pub(crate) fn logged(&self, run: &str, column: &str) -> f64 {
        let log = self.text(&format!("{run}/progress.csv"));
        let place = log.lines().next().unwrap().split(',').position(|name| name == column).unwrap();
        log.lines().last().unwrap().split(',').nth(place).unwrap().parse().unwrap()
    }
}

/// The mean score of the weights that a run saves, as they are read back.
pub(crate) fn score(experiment: &Experiment) -> f64 {
    let runs = Runs::new();
    experiment.train(runs.path("run")).unwrap();
    experiment.evaluate(runs.path("run")).unwrap().mean_score()
}

/// Whether a run of 1,024 steps that is resumed halfway ends with the weights of one that is left alone.
pub(crate) fn resumes_exactly(experiment: &Experiment) -> bool {
    let runs = Runs::new();
    let with_steps = |steps: u64| experiment.clone().set("run.steps", steps).unwrap().set("eval.episodes", 0).unwrap();
    with_steps(1024).train(runs.path("whole")).unwrap();
    with_steps(512).train(runs.path("halves")).unwrap();
    assert!(runs.weights("whole") != runs.weights("halves"));
    with_steps(1024).resume(runs.path("halves")).unwrap();
    runs.weights("whole") == runs.weights("halves")
}

#[track_caller]
pub(crate) fn assert_refused<T>(result: Result<T>, words: &str) {
    let error = result.map(drop).unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}
