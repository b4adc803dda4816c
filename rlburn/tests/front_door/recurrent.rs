//! PPO and A2C with an LSTM.

use rlburn::core::{Inputs, Policy, PolicyOutput};
use rlburn::prelude::*;

use crate::tasks;
use crate::trials::{Runs, resumes_exactly};

/// Episodes of 4 steps, in batches of 7.
fn recall(algorithm: &str, further: &str) -> Experiment {
    let toml = format!(
        "env.id = 'recall'\nalgo.name = '{algorithm}'\nalgo.discount = 0.5\nrun.steps = 20_000\nsampler.envs = 8\n\
         sampler.horizon = 7\nmodel.recurrent = true\nmodel.fc_size = 8\nmodel.lstm_size = 16\nmodel.hidden_sizes = []\n\
         agent.greedy_evaluation = true\neval.episodes = 0\noptimizer.learning_rate = 1e-2\n{further}"
    );
    Experiment::from_toml(&toml).unwrap().with_registry(&tasks::registry())
}

/// The value at the last step rests on one that is found, after the time limit, from the recurrent state.
#[test]
fn they_remember_a_cue_and_what_it_is_worth() {
    for (algorithm, further) in [("a2c", "agent.shared_network = true"), ("ppo", "algo.ratio_clip = 0.2")] {
        let runs = Runs::new();
        recall(algorithm, further).train(runs.path("run")).unwrap();
        let mut agent = rlburn::load(runs.path("run")).unwrap();
        let mut inputs = Inputs::new(agent.spec(), 2);
        let mut action = agent.spec().action.zeros(2);
        let mut recorded = Vec::from_iter(agent.columns().iter().map(|column| column.zeros(2)));
        for shown in [[0i64, 1], [2, 2], [2, 2], [2, 2]] {
            inputs.observation.values_mut().write(&shown).unwrap();
            agent.step(inputs.view(0), PolicyOutput::new(&mut action, &mut recorded, 0..2)).unwrap();
            inputs.first.fill(false);
            let value = recorded[1].values().as_slice::<f32>().unwrap();
            assert_eq!(action.values().as_slice::<i64>().unwrap(), [0, 1], "{algorithm}");
            assert!((value[0] - 2.0).abs() < 0.2 && (value[1] - 4.0).abs() < 0.2, "{algorithm}: {value:?}");
        }
    }
}

/// With a learning rate of 0, any other state or order of steps than those that were acted with would show.
#[test]
fn a_minibatch_of_sequences_gives_the_policy_that_acted() {
    for further in ["", "algo.sequence_steps = 3", "sampler.wait_reset = true"] {
        let runs = Runs::new();
        let experiment = recall("ppo", &format!("model.output_scale = 30\nalgo.minibatches = 5\n{further}"));
        let still = experiment.set("optimizer.learning_rate", 0).unwrap().set("run.steps", 500).unwrap();
        still.train(runs.path("run")).unwrap();
        assert!(runs.logged("run", "approx_klMax").abs() < 1e-6, "{further}");
    }
}

#[test]
fn it_resumes_exactly_with_normalised_rewards_and_early_stops() {
    let further = "algo.normalize_rewards = true\nalgo.target_kl = 1e-3\nalgo.value_clip = 0.2\nalgo.ratio_clip = 0.2";
    assert!(resumes_exactly(&recall("ppo", further)));
}
