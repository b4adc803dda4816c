//! The loss of QR-DQN and of IQN (Dabney et al. 2018).

use rlburn_models::{Quantiles, Tensor};

use super::row_of;
use crate::equations::{quantile_huber, quantile_huber_at};
use crate::{Losses, Minibatch};

/// `Σᵢ meanⱼ |τᵢ − 1{δ < 0}| · huber(δ) / κ`, where `δ = targetⱼ − Zᵢ(s, a)`, and κ is Huber's limit.
///
/// `targets` is `[N, K]`. The errors are those of the mean, and the priorities are the losses.
pub(super) fn losses(online: Quantiles, targets: Tensor<2>, kappa: f32, batch: &Minibatch) -> Losses {
    let quantiles = row_of(online.values, batch.action.clone().int());
    let [_, count] = quantiles.dims();
    let errors = (targets.clone().mean_dim(1) - quantiles.clone().without_autodiff().mean_dim(1)).abs();

    // In units of κ, the limit is 1.
    let mean = match online.levels {
        Some(levels) => quantile_huber_at(quantiles / kappa, levels, targets / kappa),
        None => quantile_huber(quantiles / kappa, targets / kappa),
    };
    let losses = mean * (kappa * count as f32);
    Losses::new(losses.clone(), errors).with_priorities(losses.without_autodiff())
}
