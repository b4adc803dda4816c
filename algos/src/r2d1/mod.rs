//! The loss of R2D1: R2D2 (Kapturowski et al. 2019) on one machine, as in rlpyt.

mod minibatch;
mod replay_buffer;

pub use minibatch::{Segment, Sequences};
pub use replay_buffer::R2d1Replay;
use rlburn_agents::DqnAgent;
use rlburn_core::settings::{Table, positive, to_table, within};
use rlburn_core::{Error, Result, settings};
use rlburn_models::{AnyTensor, QInput, QNetwork, QOutput, Tensor};

use crate::dqn::check_gives_only_q;
use crate::equations::{bootstrap_value, rescaled_td_target};
use crate::loss::graph_refusal;
use crate::{Loss, Losses, huber};

settings! {
    /// What R2D1 minimises, and how it ranks sequences.
    pub struct R2d1Config {
        /// Whether the online network picks the next action, which the target network then values.
        double: bool = true,
        /// The error beyond which the loss is linear. `inf` keeps it quadratic.
        huber_delta: f64 = f64::INFINITY,
        /// e in the rescaling of values, h(x) = sign(x)(√(|x| + 1) − 1) + e·x.
        rescaling_epsilon: f64 = 1e-3,
        /// η: a sequence's priority is η times its largest error, plus 1 − η times the mean.
        priority_eta: f64 = 0.9,
        /// Whether a new sequence's priority comes from the Q-values that were acted on.
        input_priorities: bool = true,
        /// They are those of the one state interval that starts this many intervals into the sequence. Unless it is
        /// set, that is the interval in which the burn-in ends.
        input_priority_shift: Option<usize> = None,
    }
}

impl R2d1Config {
    /// Checks the settings.
    pub fn init(&self) -> Result<R2d1> {
        positive("algo.huber_delta", self.huber_delta, f64::INFINITY)?;
        within("algo.rescaling_epsilon", self.rescaling_epsilon, 0.0..=1.0)?;
        within("algo.priority_eta", self.priority_eta, 0.0..=1.0)?;
        Ok(R2d1 { config: self.clone() })
    }
}

/// The mean over valid steps of `δ²/2`, with `δ = h(R + discount · h⁻¹(Q̄(s′, a*))) − Q(s, a)`. Built by
/// [`R2d1Config::init`].
#[derive(Clone, Debug)]
pub struct R2d1 {
    config: R2d1Config,
}

impl<N: QNetwork> Loss<DqnAgent<N>, Sequences> for R2d1 {
    fn check(&self, agent: &DqnAgent<N>) -> Result<()> {
        match agent.network().state_size() {
            0 => Err(Error::setting("model.recurrent", "must be true for R2D1; for other networks, use DQN")),
            _ => check_gives_only_q(agent.network(), "R2D1, which rescales values"),
        }
    }

    fn figures(&self) -> Vec<String> {
        vec!["priority".into()]
    }

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn check_graph(&self, agent: &DqnAgent<N>) -> Result<()> {
        agent.obstacle_to_graphs().map_or(Ok(()), |obstacle| Err(graph_refusal(obstacle)))
    }

    fn graph_inputs(&self, agent: &DqnAgent<N>, batch: &Sequences) -> Vec<AnyTensor> {
        [agent.target_tensors(), batch.tensors()].concat()
    }

    fn losses(&self, agent: &mut DqnAgent<N>, batch: &Sequences) -> Losses {
        let online_state = batch.burn_in(|input| agent.online(input));
        let (q, online_state) = batch.training.run(online_state, |input| agent.forward(input));
        let online_q = self.config.double.then(|| {
            let (ahead, _) = batch.lookahead.run(online_state, |input| agent.online(input));
            Tensor::cat(vec![q.clone().without_autodiff(), ahead], 0)
        });
        let target = |input: QInput<'_>| -> QOutput { agent.target(input) };
        let (target_q, target_state) = batch.training.run(batch.burn_in(target), target);
        let target_q = Tensor::cat(vec![target_q, batch.lookahead.run(target_state, target).0], 0);

        let next_value = bootstrap_value(target_q, online_q).select(0, batch.bootstrap_item.clone());
        let delta = self.target(batch.reward.clone(), batch.discount.clone(), next_value)
            - q.gather(1, batch.action.clone().int());
        self.over_sequences(delta.reshape(batch.valid.dims()), batch.valid.clone())
    }
}

impl R2d1 {
    fn target(&self, reward: Tensor<2>, discount: Tensor<2>, next_value: Tensor<2>) -> Tensor<2> {
        rescaled_td_target(reward, discount, next_value, self.config.rescaling_epsilon as f32)
    }

    /// The loss and the priority of each sequence, from `delta` and `valid` `[T, N]`.
    fn over_sequences(&self, delta: Tensor<2>, valid: Tensor<2>) -> Losses {
        let Losses { losses, errors, .. } = huber(delta * valid.clone(), self.config.huber_delta as f32);
        let counts = valid.sum_dim(0);
        let eta = self.config.priority_eta;
        let mean_error = errors.clone().sum_dim(0) / counts.clone().clamp_min(1.0);
        let priorities = (errors.clone().max_dim(0) * eta + mean_error * (1.0 - eta)).reshape([-1, 1]);
        // Their mean is then the mean over all valid steps, however those are shared among the sequences.
        let losses = losses.sum_dim(0) / counts.mean_dim(1).clamp_min(1e-6);
        Losses::new(losses.reshape([-1, 1]), errors)
            .with_priorities(priorities.clone())
            .with_metric("priority", priorities)
    }
}

#[cfg(test)]
mod tests {
    use rlburn_models::{Device, tensor, values};

    use super::*;

    /// The 100s are not valid. Averaging each sequence by itself would give the losses 2.5 and 2.
    #[test]
    fn every_valid_step_weighs_the_same_and_priorities_mix_max_and_mean() {
        let [delta, valid] = [[1., 2., -3., 100., 100., 100.], [1., 1., 1., 0., 0., 0.]]
            .map(|steps| tensor(&steps, [3, 2], &Device::flex()));
        let found = R2d1Config::default().init().unwrap().over_sequences(delta, valid);
        let found = [values(found.losses), values(found.priorities)].concat();
        assert!(
            found.iter().zip([5.0 / 1.5, 2.0 / 1.5, 2.9, 2.0]).all(|(found, expected)| (found - expected).abs() < 1e-6)
        );
    }
}
