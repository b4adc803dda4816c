//! The sums over pairs that quantile regression needs.

use burn::tensor::Tensor;

use crate::backend::is_host;
use crate::cpu::quantiles::huber_terms;
use crate::{Simd, tensor, values};

/// With `δ = targetⱼ − quantileᵢ` and `τᵢ = (i + ½) / M`: the mean over j of `|τᵢ − 1{δ < 0}| · huber(δ)`, and that of
/// its slope by δ. From `quantiles` `[N, M]` and `targets` `[N, K]` to `[N, M]` each, with no gradients.
pub fn quantile_huber_terms(quantiles: Tensor<2>, targets: Tensor<2>) -> [Tensor<2>; 2] {
    let [quantiles, targets] = [quantiles, targets].map(Tensor::without_autodiff);
    let shape @ [rows, count] = quantiles.dims();
    assert_eq!(rows, targets.dims()[0], "the quantiles and the targets are of different numbers of samples");
    let device = quantiles.device();
    if !is_host(&device) {
        return burn_terms(quantiles, targets);
    }
    huber_terms(Simd::current(), &values(quantiles), count, &values(targets))
        .map(|terms| tensor(&terms, shape, &device))
}

fn burn_terms(quantiles: Tensor<2>, targets: Tensor<2>) -> [Tensor<2>; 2] {
    let shape @ [_, count] = quantiles.dims();
    let levels = Vec::from_iter((0..count).map(|index| (index as f32 + 0.5) / count as f32));
    let tau = tensor(&levels, [1, count, 1], &quantiles.device());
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
        for [rows, count, targets] in [[1, 1, 1], [3, 16, 5], [4, 25, 46]] {
            let [quantiles, targets] = [count, targets].map(|width| {
                let numbers = Vec::from_iter((0..rows * width).map(|_| rng.random_range(-2.0..2.0)));
                tensor(&numbers, [rows, width], &Device::flex())
            });
            let found = quantile_huber_terms(quantiles.clone(), targets.clone()).map(values).concat();
            let expected = burn_terms(quantiles, targets).map(values).concat();
            assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5), "{count}");
        }
    }
}
