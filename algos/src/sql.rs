//! The loss of soft Q-learning (Haarnoja et al. 2017), for discrete actions.

use rlburn_agents::{NetworkAgent, SoftQ};
use rlburn_core::settings::{Table, to_table};
use rlburn_core::{Error, Result, settings};
use rlburn_models::{FeedForward, Tensor};

use crate::equations::{soft_value, soft_value_by};
use crate::{Loss, Losses, Minibatch, Optimizers, squared};

settings! {
    /// `(r + discount · V̄(s′) − Q(s, a))²`, with `V = α ln Σ exp(Q / α)`.
    pub struct Sql {
        /// Whether V takes the mean of the exponentials, which lowers it by `α ln A`. The agent then pays for leaving
        /// the uniform policy, and is not paid for staying alive.
        kl_penalty: bool = false,
    }
}

impl Sql {
    /// V, from a masked `q` `[N, A]`, its `mask` and `alpha` `[1, 1]`: `[N, 1]`.
    fn soft_value(&self, q: Tensor<2>, mask: Option<Tensor<2>>, alpha: Tensor<2>) -> Tensor<2> {
        match (self.kl_penalty, mask) {
            (false, _) => soft_value(q, alpha),
            (true, None) => soft_value_by(q, alpha, |each| each.mean_dim(1)),
            (true, Some(mask)) => soft_value_by(q, alpha, |each| each.sum_dim(1) / mask.sum_dim(1)),
        }
    }
}

impl<N: FeedForward> Loss<NetworkAgent<SoftQ<N>>> for Sql {
    fn losses(&self, agent: &mut NetworkAgent<SoftQ<N>>, batch: &Minibatch) -> Losses {
        let networks = agent.networks_mut();
        let next = &batch.next_observation;
        let next_q = next.mask(networks.targets[0].forward(next, None));
        let target = batch.target(self.soft_value(next_q, next.action_mask(), networks.temperature.alpha()));
        let q = batch.of_action(networks.critics.tracked()[0].forward(&batch.observation, None));
        squared(target - q.clone()).with_metric("q", q)
    }

    fn improve(&self, agent: &mut NetworkAgent<SoftQ<N>>, _: &Minibatch, optimizers: &mut Optimizers) -> Result<()> {
        agent.networks_mut().temperature.follow_schedule(optimizers.steps());
        Ok(())
    }

    fn check(&self, agent: &NetworkAgent<SoftQ<N>>) -> Result<()> {
        match (agent.networks().targets.len(), agent.networks().temperature.is_learned()) {
            (2.., _) => Err(Error::setting("agent.critics", "must be 1 for SQL; MaxSQN takes more")),
            (_, true) => {
                Err(Error::setting("agent.temperature", "must be a number or a schedule for SQL; MaxSQN learns it"))
            }
            _ => Ok(()),
        }
    }

    fn takes_n_step_returns(&self) -> bool {
        false
    }

    fn figures(&self) -> Vec<String> {
        vec!["q".into()]
    }

    fn settings(&self) -> Table {
        to_table(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::on_paper::{assert_near, row};

    #[test]
    fn the_soft_value_sums_the_exponentials_and_stays_finite() {
        let (q, alpha) = (row(&[0.0, 2.0 * 3f32.ln()]), row(&[2.0]));
        assert_near(Sql::default().soft_value(q.clone(), None, alpha.clone()), &[2.7726]);
        assert_near(Sql::default().kl_penalty(true).soft_value(q, None, alpha.clone()), &[1.3863]);
        let masked = row(&[0.0, -1e12, 2.0 * 3f32.ln()]);
        assert_near(
            Sql::default().kl_penalty(true).soft_value(masked, Some(row(&[1.0, 0.0, 1.0])), alpha.clone()),
            &[1.3863],
        );
        assert_near(Sql::default().soft_value(row(&[1000.0; 2]), None, alpha), &[1001.3863]);
    }
}
