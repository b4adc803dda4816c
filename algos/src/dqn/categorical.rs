//! The losses of a categorical network: C51's (Bellemare et al. 2017) and HL-Gauss (Farebrother et al. 2024).
//!
//! Each is the cross-entropy `−Σ m ln p` with a target `m`, where `log_p` `[N, atoms]` is that of the action taken.

use rlburn_models::{Support, Tensor};

use super::target::Distribution;
use crate::Losses;
use crate::equations::{categorical_projection, gaussian_histogram};

/// C51 clamps probabilities to this before their logarithm is taken, as in rlpyt.
const MIN_PROBABILITY: f32 = 1e-6;

const OUTSIDE_THE_SUPPORT: &str = "some returns fall outside the categorical support and are cut off at its ends, so \
    their values will be wrong: widen `model.v_min` and `model.v_max`";

/// `m` is the projection of the `target`. The errors are the divergences `Σ m (ln m − ln p)`.
pub(super) fn c51(support: Support, log_p: Tensor<2>, target: Distribution) -> Losses {
    let Distribution { returns, probabilities } = target;
    let mean_return = (returns.clone() * probabilities.clone()).sum_dim(1);
    let m = categorical_projection(support, returns, probabilities);
    let log_p = log_p.clamp_min(MIN_PROBABILITY.ln());

    let floored = m.clone().clamp_min(MIN_PROBABILITY);
    let divergence = (floored.clone() * (floored.log() - log_p.clone().without_autodiff())).sum_dim(1);
    watching(support, mean_return, Losses::new(-(m * log_p).sum_dim(1), divergence.clamp(1e-6, 1e6)))
}

/// `m` is a normal distribution around the `target` `[N, 1]`, `sigma` gaps wide. The errors are `|target − Q|`.
pub(super) fn hl_gauss(support: Support, log_p: Tensor<2>, q: Tensor<2>, target: Tensor<2>, sigma: f32) -> Losses {
    let m = gaussian_histogram(support, target.clone(), sigma);
    let errors = (target.clone() - q.without_autodiff()).abs();
    watching(support, target, Losses::new(-(m * log_p).sum_dim(1), errors))
}

/// Has the user warned if one of the `returns` is beyond the support.
fn watching(support: Support, returns: Tensor<2>, losses: Losses) -> Losses {
    let overshoot = (returns.clone() - returns.clamp(support.min, support.max)).abs();
    losses.warn_above(overshoot, 1e-3 * support.gap(), OUTSIDE_THE_SUPPORT)
}
