//! The sums over pairs that quantile regression needs.

use burn::tensor::Tensor;

use crate::backend::is_host;
use crate::cpu::quantiles::huber_terms;
use crate::{Simd, tensor, values};

/// With `δ = targetⱼ − quantileᵢ`: the mean over j of `|τᵢ − 1{δ < 0}| · huber(δ)`, and that of its slope by δ. From
/// `quantiles` `[N, M]`, their `levels` τ `[N or 1, M]` and `targets` `[N, K]` to `[N, M]` each, with no gradients.
pub fn quantile_huber_terms(quantiles: Tensor<2>, levels: Tensor<2>, targets: Tensor<2>) -> [Tensor<2>; 2] {
    let [quantiles, levels, targets] = [quantiles, levels, targets].map(Tensor::without_autodiff);
    let shape @ [rows, count] = quantiles.dims();
    assert_eq!(rows, targets.dims()[0], "the quantiles and the targets are of different numbers of samples");
    assert!([shape, [1, count]].contains(&levels.dims()), "the levels do not fit the quantiles");
    let device = quantiles.device();
    if !is_host(&device) {
        return burn_terms(quantiles, levels, targets);
    }
    huber_terms(Simd::current(), &values(quantiles), &values(levels), count, &values(targets))
        .map(|terms| tensor(&terms, shape, &device))
}

fn burn_terms(quantiles: Tensor<2>, levels: Tensor<2>, targets: Tensor<2>) -> [Tensor<2>; 2] {
    let shape = quantiles.dims();
    let tau: Tensor<3> = levels.unsqueeze_dim(2);
    let delta: Tensor<3> = targets.unsqueeze_dim(1) - quantiles.unsqueeze_dim(2);
    let clipped = delta.clone().clamp(-1.0, 1.0);
    let slope = (tau - delta.clone().lower_elem(0.0).float()).abs() * clipped.clone();
    [slope.clone() * (delta - clipped * 0.5), slope].map(|pairs| pairs.mean_dim(2).reshape(shape))
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_kernel_matches_burns_operations() {
        let mut rng = SmallRng::seed_from_u64(0);
        for [rows, level_rows, count, targets] in [[1, 1, 1, 1], [3, 3, 16, 5], [4, 1, 25, 46], [4, 4, 25, 46]] {
            let [quantiles, targets] = [count, targets].map(|width| {
                let numbers = Vec::from_iter((0..rows * width).map(|_| rng.random_range(-2.0..2.0)));
                tensor(&numbers, [rows, width], &Device::flex())
            });
            let levels = Vec::from_iter((0..level_rows * count).map(|_| rng.random()));
            let levels = tensor(&levels, [level_rows, count], &Device::flex());
            let found = quantile_huber_terms(quantiles.clone(), levels.clone(), targets.clone()).map(values).concat();
            let expected = burn_terms(quantiles, levels, targets).map(values).concat();
            assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5), "{count}");
        }
    }
}
