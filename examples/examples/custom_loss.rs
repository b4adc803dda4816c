//! Two algorithms of your own, each of which is one loss: an off-policy one, and an on-policy one.

use rlburn::models::{PlainModel, PolicyNetwork};
use rlburn::prelude::*;

settings! {
    /// Munchausen DQN (Vieillard et al. 2020). These are its keys of `[algo]`.
    struct Munchausen {
        /// τ, of the policy `softmax(Q / τ)`.
        temperature: f32 = 0.03,
        /// α: how much of `τ ln π(a | s)` is added to the reward.
        bonus_scale: f32 = 0.9,
    }
}

/// Replay, priorities, warm-up, target updates, action masks and checkpoints come with this.
impl Loss<DqnAgent<QModel>> for Munchausen {
    fn losses(&self, agent: &mut DqnAgent<QModel>, batch: &Minibatch) -> Losses {
        let temperature = Tensor::full([1, 1], self.temperature, agent.device());
        let soft_value = |q| equations::soft_value(q, temperature.clone());
        let target_q = agent.target(&batch.observation).q;
        let log_policy = batch.of_action(target_q.clone()) - soft_value(target_q);
        let bonus = log_policy.clamp(-1.0, 0.0) * self.bonus_scale;

        let target = batch.target(soft_value(agent.target(&batch.next_observation).q)) + bonus;
        // Only `forward` has gradients.
        huber(target - batch.of_action(agent.forward(&batch.observation).q), 1.0)
    }

    /// The bonus belongs to every step, and a longer return would have it only for the first.
    fn takes_n_step_returns(&self) -> bool {
        false
    }
}

/// The plain policy gradient, with a learned baseline.
struct Reinforce;

type Actor = NetworkAgent<ActorCritic>;

/// λ-returns, epochs, minibatches and checkpoints come with this.
impl RolloutLoss<Actor> for Reinforce {
    type Network = PolicyNetwork<PlainModel>;

    fn network<'a>(&self, agent: &'a mut Actor) -> &'a mut Learnable<Self::Network> {
        &mut agent.networks_mut().learned
    }

    fn recorded_values(&self, samples: &Samples) -> Result<Vec<f32>> {
        Ok(samples.floats("value")?.to_vec())
    }

    fn values(&self, agent: &Actor, observation: &Observation) -> Tensor<2> {
        agent.networks().forward(observation).1
    }

    fn loss(&self, agent: &mut Actor, rollout: &Rollout<'_>, _: &mut Optimizers) -> Result<Tensor<1>> {
        let (policy, value) = agent.networks_mut().tracked(&rollout.observation);
        let (log_probability, _) = agent.actions().evaluate(policy, rollout.column("choice")?);
        let advantage = rollout.returns.clone() - rollout.column("value")?;
        Ok(((value - rollout.returns.clone()).square() * 0.25 - log_probability * advantage).mean())
    }
}

fn main() -> Result<()> {
    let registry = Registry::new()
        .with_off_policy("munchausen", |loss: &Munchausen| Ok(loss.clone()))
        .with_on_policy("reinforce", |_: &()| Ok(Reinforce));

    for (preset, algorithm) in [("cartpole-dqn", "munchausen"), ("cartpole-a2c", "reinforce")] {
        let experiment = registry.preset(preset)?.set("algo.name", algorithm)?.with_logger(Console::new());
        let folder = format!("runs/{algorithm}");
        experiment.train(&folder)?;
        println!("{algorithm} has a mean score of {}", experiment.evaluate(&folder)?.mean_score());
    }
    Ok(())
}
