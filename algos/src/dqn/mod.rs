//! The loss of DQN (Mnih et al. 2015) and of double DQN (van Hasselt et al. 2016).

mod categorical;

pub(crate) use categorical::row_of;
use rlburn_agents::DqnAgent;
use rlburn_core::settings::{Table, positive, to_table};
use rlburn_core::{Error, Result, settings};
use rlburn_kernels::TdLoss;
use rlburn_models::{AnyTensor, QNetwork, Tensor};

use crate::equations::bootstrap_value;
use crate::loss::graph_refusal;
use crate::{Loss, Losses, Minibatch, huber};

settings! {
    /// What DQN minimises.
    pub struct DqnConfig {
        /// Whether the online network picks the next action, which the target network then values.
        double: bool = false,
        /// The error beyond which the loss is linear. `inf` keeps it quadratic.
        huber_delta: f64 = 1.0,
    }
}

impl DqnConfig {
    /// Checks the settings.
    pub fn init(&self) -> Result<Dqn> {
        positive("algo.huber_delta", self.huber_delta, f64::INFINITY)?;
        Ok(Dqn { config: self.clone() })
    }
}

/// `Huber(R + discount · Q̄(s′, a*) − Q(s, a))`, built by [`DqnConfig::init`]. For a categorical network, it is the
/// cross-entropy with the distribution of that target.
#[derive(Clone, Debug)]
pub struct Dqn {
    config: DqnConfig,
}

impl<N: QNetwork> Loss<DqnAgent<N>> for Dqn {
    fn check(&self, agent: &DqnAgent<N>) -> Result<()> {
        match agent.network().state_size() {
            0 => Ok(()),
            _ => {
                Err(Error::setting("algo.name", "must be `r2d1` for a recurrent network, which learns from sequences"))
            }
        }
    }

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn check_graph(&self, agent: &DqnAgent<N>) -> Result<()> {
        agent.obstacle_to_graphs().map_or(Ok(()), |obstacle| Err(graph_refusal(obstacle)))
    }

    fn graph_inputs(&self, agent: &DqnAgent<N>, batch: &Minibatch) -> Vec<AnyTensor> {
        [agent.target_tensors(), batch.tensors()].concat()
    }

    fn losses(&self, agent: &mut DqnAgent<N>, batch: &Minibatch) -> Losses {
        let next_online_q = self.config.double.then(|| agent.online(&batch.next_observation).q);
        let next = agent.target(&batch.next_observation);
        let now = agent.forward(&batch.observation);
        if let (Some(support), Some(online), Some(target)) =
            (agent.network().support(), now.log_probabilities, next.log_probabilities)
        {
            return categorical::losses(support, [online, target], next_online_q.unwrap_or(next.q).argmax(1), batch);
        }
        let huber_delta = self.config.huber_delta as f32;
        let Minibatch { action, reward, discount, .. } = batch;
        let ranking_q = next_online_q.as_ref().unwrap_or(&next.q);
        // A GPU has one kernel for what the second arm spells out.
        match (TdLoss { q: &now.q, action, reward, discount, next_q: &next.q, ranking_q, huber_delta }).fused() {
            Some([losses, errors]) => Losses::new(losses, errors),
            None => huber(td_error(now.q, bootstrap_value(next.q, next_online_q), batch), huber_delta),
        }
    }
}

/// `δ = R + discount · next_value − Q(s, a)`: `[N, 1]`.
fn td_error(q: Tensor<2>, next_value: Tensor<2>, batch: &Minibatch) -> Tensor<2> {
    batch.target(next_value) - batch.of_action(q)
}

#[cfg(test)]
mod tests {
    use rlburn_core::{EnvSpec, Space};
    use rlburn_models::{device, tensor, values};
    use rlburn_replay::Batch;

    use super::*;

    /// The return is 2 and Q(s, a) is 1. The other action's Q is a decoy.
    fn delta(target_q: [f32; 2], online_q: Option<[f32; 2]>, discount: f32) -> f32 {
        let spec = EnvSpec::new("any", Space::symmetric(&[1.0]), Space::Discrete { count: 2 });
        let mut batch = Batch::new(&spec, 1);
        (batch.reward[0], batch.discount[0]) = (2.0, discount);
        batch.action.values_mut().write(&[1i64]).unwrap();
        let on = |device| {
            let row = |q: [f32; 2]| tensor(&q, [1, 2], &device);
            let next_value = bootstrap_value(row(target_q), online_q.map(row));
            values(td_error(row([100.0, 1.0]), next_value, &Minibatch::new(&batch, &spec, &device).unwrap()))[0]
        };
        let found: Vec<f32> = ["cpu", "ndarray"].into_iter().flat_map(device).map(on).collect();
        assert!(found.iter().all(|delta| *delta == found[0]));
        found[0]
    }

    #[test]
    fn the_target_network_picks_and_values_the_next_action() {
        assert_eq!(delta([4.0, 8.0], None, 0.25), 3.0);
    }

    #[test]
    fn in_double_dqn_the_online_network_picks_and_the_target_values() {
        assert_eq!(delta([4.0, 8.0], Some([5.0, 3.0]), 0.25), 2.0);
    }

    #[test]
    fn a_tie_goes_to_the_lowest_action() {
        assert_eq!(delta([4.0, 8.0], Some([5.0, 5.0]), 0.25), 2.0);
    }

    #[test]
    fn nothing_is_bootstrapped_after_a_termination() {
        assert_eq!(delta([4.0, 8.0], None, 0.0), 1.0);
    }
}
