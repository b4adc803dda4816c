//! The loss of categorical DQN (Bellemare et al. 2017).

use rlburn_models::burn::tensor::Int;
use rlburn_models::{Support, Tensor};

use crate::equations::categorical_projection;
use crate::{Losses, Minibatch};

/// Probabilities are clamped to this before their logarithm is taken, as in rlpyt.
const MIN_PROBABILITY: f32 = 1e-6;

const OUTSIDE_THE_SUPPORT: &str = "some returns fall outside the categorical support and are cut off at its ends, so \
    their values will be wrong: widen `model.v_min` and `model.v_max`";

/// The cross-entropy `−Σ m ln p(s, a)`, where `m` is the distribution of `R + discount · Z̄(s′, a*)`. The errors are
/// the divergences `Σ m (ln m − ln p)`.
///
/// Both networks' outputs are log-probabilities, `[N, A, atoms]`, and `next_action` is `a*`, `[N, 1]`.
pub(super) fn losses(
    support: Support,
    [online, next_target]: [Tensor<3>; 2],
    next_action: Tensor<2, Int>,
    batch: &Minibatch,
) -> Losses {
    let next_p = row_of(next_target, next_action).exp();
    let returns = batch.reward.clone() + batch.discount.clone() * support.returns(&next_p.device());
    let mean_return = (returns.clone() * next_p.clone()).sum_dim(1);
    let m = categorical_projection(support, returns, next_p);
    let log_p = row_of(online, batch.action.clone().int()).clamp_min(MIN_PROBABILITY.ln());

    let floored = m.clone().clamp_min(MIN_PROBABILITY);
    let divergence = (floored.clone() * (floored.log() - log_p.clone().without_autodiff())).sum_dim(1);
    let overshoot = (mean_return.clone() - mean_return.clamp(support.min, support.max)).abs();
    Losses::new(-(m * log_p).sum_dim(1), divergence.clamp(1e-6, 1e6)).warn_above(
        overshoot,
        1e-3 * support.gap(),
        OUTSIDE_THE_SUPPORT,
    )
}

/// One action's row of each sample: from `[N, A, atoms]` to `[N, atoms]`.
pub(crate) fn row_of(rows: Tensor<3>, action: Tensor<2, Int>) -> Tensor<2> {
    let [samples, _, atoms] = rows.dims();
    rows.gather(1, action.repeat_dim(1, atoms).reshape([samples, 1, atoms])).reshape([samples, atoms])
}
