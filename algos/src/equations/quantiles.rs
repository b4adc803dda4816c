//! Quantile regression (Dabney et al. 2018).

use rlburn_models::{Tensor, tensor};

/// The mean of `|τᵢ − 1{δ < 0}| · huber(δ)` over every `δ = targetⱼ − quantileᵢ`, where `τᵢ = (i + ½) / M`.
///
/// From `quantiles` `[N, M]` and `targets` `[N, K]`, which get no gradient, to `[N, 1]`. Huber's limit is 1.
pub fn quantile_huber(quantiles: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    let [rows, count] = quantiles.dims();
    let constant = quantiles.clone().without_autodiff();
    let levels = Vec::from_iter((0..count).map(|index| (index as f32 + 0.5) / count as f32));
    let tau = tensor(&levels, [1, count], &constant.device());

    // The N × M × K pairs are summed outside the graph of gradients, which then needs only each quantile's slope.
    let delta: Tensor<3> = targets.without_autodiff().unsqueeze_dim(1) - constant.clone().unsqueeze_dim(2);
    let one_side = |min: f32, max: f32, weight: Tensor<2>| {
        let slope = delta.clone().clamp(min, max);
        let huber = (delta.clone() - slope.clone() * 0.5) * slope.clone();
        [huber, slope].map(|pairs| pairs.mean_dim(2).reshape([rows, count]) * weight.clone())
    };
    let [loss_above, slope_above] = one_side(0.0, 1.0, tau.clone());
    let [loss_below, slope_below] = one_side(-1.0, 0.0, -tau + 1.0);
    ((constant - quantiles) * (slope_above + slope_below) + (loss_above + loss_below)).mean_dim(1)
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
