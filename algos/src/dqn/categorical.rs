//! The loss of categorical DQN (Bellemare et al. 2017).

use rlburn_models::burn::tensor::{IndexingUpdateOp, Int};
use rlburn_models::{Support, Tensor};

use crate::{Losses, Minibatch};

/// Probabilities are clamped to this before their logarithm is taken, as in rlpyt.
const LEAST_PROBABILITY: f32 = 1e-6;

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
    let m = project(support, returns, next_p);
    let log_p = row_of(online, batch.action.clone().int()).clamp_min(LEAST_PROBABILITY.ln());

    let floored = m.clone().clamp_min(LEAST_PROBABILITY);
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

/// Shares the probability `p` of each of the `returns` between the two atoms around it: `[N, atoms]`.
fn project(support: Support, returns: Tensor<2>, p: Tensor<2>) -> Tensor<2> {
    let last = (support.atoms - 1) as f32;
    let position = ((returns - support.min) / support.gap()).clamp(0.0, last);
    // A return that lands on an atom keeps all its mass, which rounding both down and up would lose.
    let below = position.clone().floor().clamp_max(last - 1.0);
    let (upper_share, below) = (p.clone() * (position - below.clone()), below.int());
    let lower = p.zeros_like().scatter(1, below.clone(), p - upper_share.clone(), IndexingUpdateOp::Add);
    lower.scatter(1, below + 1, upper_share, IndexingUpdateOp::Add)
}

#[cfg(test)]
mod tests {
    use rlburn_models::{device, tensor, values};

    use super::*;

    #[test]
    fn no_mass_is_lost_on_an_atom_or_beyond_the_ends() {
        let cases = [
            ([0.0, 0.5, 1.0], [0.0, 0.35, 0.65]),
            ([0.5, 0.5, 0.5], [0.0, 0.5, 0.5]),
            ([-7.0, -0.75, 9.0], [0.425, 0.075, 0.5]),
        ];
        for device in ["cpu", "ndarray"].into_iter().flat_map(device) {
            for (returns, expected) in cases {
                let [returns, p] = [returns, [0.2, 0.3, 0.5]].map(|row| tensor(&row, [1, 3], &device));
                let found = values(project(Support::new(3, -1.0, 1.0).unwrap(), returns, p));
                assert!(
                    found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6),
                    "{found:?}"
                );
            }
        }
    }
}
