//! Quantile regression (Dabney et al. 2018).

use rlburn_kernels::quantile_huber_terms;
use rlburn_models::{Tensor, midpoints, tensor};

/// The mean of `|τᵢ − 1{δ < 0}| · huber(δ)` over every `δ = targetⱼ − quantileᵢ`, where `τᵢ = (i + ½) / M`.
///
/// From `quantiles` `[N, M]` and `targets` `[N, K]`, which get no gradient, to `[N, 1]`. Huber's limit is 1.
pub fn quantile_huber(quantiles: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    let [_, count] = quantiles.dims();
    let levels = tensor(&midpoints(count), [1, count], &quantiles.device().without_autodiff());
    quantile_huber_at(quantiles, levels, targets)
}

/// [`quantile_huber`] for quantiles at any `levels` τ, `[N, M]`.
pub fn quantile_huber_at(quantiles: Tensor<2>, levels: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    let constant = quantiles.clone().without_autodiff();
    let [losses, slopes] = quantile_huber_terms(constant.clone(), levels, targets);
    // The first term is 0, and carries the gradient. So no N × M × K pairs are in the graph of gradients.
    ((constant - quantiles) * slopes + losses).mean_dim(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::on_paper::{assert_near, gradient, row};

    /// τ is ¼ and ¾. The errors are (0.5, 3) for the first quantile, and (−2.5, 0) for the second.
    #[test]
    fn an_error_is_weighed_by_its_side_of_the_quantile() {
        let loss = |quantiles| quantile_huber(quantiles, row(&[0.5, 3.0]));
        assert_near(loss(row(&[0.0, 3.0])), &[(0.25 * 0.125 + 0.25 * 2.5 + 0.25 * 2.0) / 4.0]);
        assert_near(gradient(&[0.0, 3.0], loss), &[-0.25 * 1.5 / 4.0, 0.25 / 4.0]);
    }
}
