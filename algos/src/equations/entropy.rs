//! Values with a bonus for entropy, and the temperature that prices it (Haarnoja et al. 2017, 2018).

use rlburn_models::Tensor;

/// `α ln Σ exp(Q / α)`, from `q` `[N, A]` and `alpha` `[1, 1]`: `[N, 1]`.
pub fn soft_value(q: Tensor<2>, alpha: Tensor<2>) -> Tensor<2> {
    soft_value_by(q, alpha, |exponentials| exponentials.sum_dim(1))
}

/// [`soft_value`], with `reduce` in place of the sum.
pub(crate) fn soft_value_by(q: Tensor<2>, alpha: Tensor<2>, reduce: impl FnOnce(Tensor<2>) -> Tensor<2>) -> Tensor<2> {
    let best = q.clone().max_dim(1);
    let exponentials = ((q - best.clone()) / alpha.clone()).exp();
    best + alpha * reduce(exponentials).log()
}

/// `α · (mean entropy − target)`, from `alpha` `[1, 1]` and `entropy` `[N, 1]`, which gets no gradient. A step down it
/// lowers α if the policy has too much entropy, and raises it otherwise.
pub fn temperature_loss(alpha: Tensor<2>, entropy: Tensor<2>, target: f32) -> Tensor<1> {
    alpha.flatten(0, 1) * (entropy.without_autodiff().mean() - target)
}
