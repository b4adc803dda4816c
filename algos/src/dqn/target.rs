//! `R + discount · Z̄(s′, a′)`, for each kind of head.

use rlburn_kernels::TdLoss;
use rlburn_models::burn::tensor::Int;
use rlburn_models::{Support, Tensor};

use crate::Minibatch;
use crate::equations::{double_q_value, td_target};

/// How a′ is picked.
pub(super) enum NextAction {
    /// As the best by these values, `[N, A]`: the target network's or, in double DQN (van Hasselt et al. 2016), the
    /// online one's.
    Greedy(Tensor<2>),
    /// With these probabilities, `[N, A]`.
    Soft(Tensor<2>),
}

/// All of a target but for the target network's output at s′.
pub(super) struct Target<'a> {
    /// `[N, 1]`
    pub(super) reward: Tensor<2>,
    pub(super) next_action: NextAction,
    pub(super) batch: &'a Minibatch,
}

/// `[N, atoms]` each: possible returns, and their probabilities.
pub(super) struct Distribution {
    pub(super) returns: Tensor<2>,
    pub(super) probabilities: Tensor<2>,
}

impl<'a> Target<'a> {
    /// The target of the action that is best by `ranking_q`.
    pub(super) fn greedy(ranking_q: Tensor<2>, batch: &'a Minibatch) -> Self {
        Self { reward: batch.reward.clone(), next_action: NextAction::Greedy(ranking_q), batch }
    }

    /// From `[N, A]` to `[N, 1]`.
    pub(super) fn of_q(&self, next_q: Tensor<2>) -> Tensor<2> {
        self.discounted(match &self.next_action {
            NextAction::Greedy(ranking_q) => double_q_value(next_q, ranking_q.clone()),
            NextAction::Soft(policy) => (next_q * policy.clone()).sum_dim(1),
        })
    }

    /// From `[N, A, M]` to `[N, M]`.
    pub(super) fn of_quantiles(&self, next_quantiles: Tensor<3>) -> Tensor<2> {
        self.discounted(self.of_next_action(next_quantiles))
    }

    /// From log-probabilities `[N, A, atoms]`.
    pub(super) fn of_distribution(&self, support: Support, next_log_p: Tensor<3>) -> Distribution {
        let probabilities = match &self.next_action {
            NextAction::Greedy(_) => self.of_next_action(next_log_p).exp(),
            NextAction::Soft(_) => self.of_next_action(next_log_p.exp()),
        };
        Distribution { returns: self.discounted(support.returns(&probabilities.device())), probabilities }
    }

    /// The Huber losses of `q` and their errors, if the device has one kernel for them and this target.
    pub(super) fn fused_huber(&self, q: &Tensor<2>, next_q: &Tensor<2>, huber_delta: f32) -> Option<[Tensor<2>; 2]> {
        let NextAction::Greedy(ranking_q) = &self.next_action else { return None };
        let Minibatch { action, discount, .. } = self.batch;
        TdLoss { q, action, reward: &self.reward, discount, next_q, ranking_q, huber_delta }.fused()
    }

    fn discounted(&self, next_values: Tensor<2>) -> Tensor<2> {
        td_target(self.reward.clone(), self.batch.discount.clone(), next_values)
    }

    /// From `[N, A, K]` to the row of a′, or the expected one: `[N, K]`.
    fn of_next_action(&self, rows: Tensor<3>) -> Tensor<2> {
        match &self.next_action {
            NextAction::Greedy(ranking_q) => row_of(rows, ranking_q.clone().argmax(1)),
            NextAction::Soft(policy) => (rows * policy.clone().unsqueeze_dim(2)).sum_dim(1).flatten(1, 2),
        }
    }
}

/// One action's row of each sample: from `[N, A, K]` to `[N, K]`.
pub(crate) fn row_of(rows: Tensor<3>, action: Tensor<2, Int>) -> Tensor<2> {
    let [samples, _, width] = rows.dims();
    rows.gather(1, action.repeat_dim(1, width).reshape([samples, 1, width])).reshape([samples, width])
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
            let batch = Minibatch::new(&batch, &spec, &device).unwrap();
            let target = Target::greedy(row(online_q.unwrap_or(target_q)), &batch).of_q(row(target_q));
            values(target - batch.of_action(row([100.0, 1.0])))[0]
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
