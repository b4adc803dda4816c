//! Layer normalisation, with a ReLU fused. Any other activation is a pass of its own.

use burn::backend::Dispatch;
use burn::tensor::Tensor;

use crate::backend::{Layer, LayerOps};
use crate::cpu::norm::{EPSILON, Norm};
use crate::devices::has_kernels;
use crate::{Activation, Simd};

/// `activation(weight · (x − mean) / √(variance + 10⁻⁵) + bias)`, with the mean and the variance of each row of `input`
/// `[N, width]`. `weight` and `bias` are `[width]`.
pub fn layer_norm(input: Tensor<2>, weight: Tensor<1>, bias: Tensor<1>, activation: Activation) -> Tensor<2> {
    let [rows, width] = input.dims();
    assert!(
        width > 0 && [weight.dims(), bias.dims()] == [[width]; 2],
        "the weight and bias do not fit rows of {width}"
    );
    if !has_kernels(&weight.device()) {
        return with_burn(input, weight, bias, activation);
    }
    let layer = Layer::Norm(Norm { simd: Simd::current(), rows, width, relu: activation == Activation::Relu });
    let output = Dispatch::layer(weight.into_dispatch(), bias.into_dispatch(), input.into_dispatch(), layer);
    activation.after_kernel(Tensor::from_dispatch(output))
}

/// `max(weight · (x − mean) / √(variance + 10⁻⁵) + bias, 0)`, with the mean and the variance of each row of `input`
/// `[N, width]`. `weight` and `bias` are `[width]`.
pub fn layer_norm_relu(input: Tensor<2>, weight: Tensor<1>, bias: Tensor<1>) -> Tensor<2> {
    layer_norm(input, weight, bias, Activation::Relu)
}

fn with_burn(input: Tensor<2>, weight: Tensor<1>, bias: Tensor<1>, activation: Activation) -> Tensor<2> {
    let centred = input.clone() - input.mean_dim(1);
    let std = (centred.clone().square().mean_dim(1) + EPSILON).sqrt();
    activation.apply(centred / std * weight.unsqueeze() + bias.unsqueeze())
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::{device, tensor, values};

    #[test]
    fn the_kernel_matches_burns_operations_in_values_and_gradients() {
        let mut rng = SmallRng::seed_from_u64(0);
        for activation in [Activation::Relu, Activation::Identity, Activation::Gelu].repeat(7) {
            let rows = rng.random_range(1..600);
            let width = rng.random_range(3..80);
            let seed = rng.random();
            let run = |name, layer: fn(_, _, _, _) -> Tensor<2>| {
                let device = device(name).ok()?.autodiff();
                let mut rng = SmallRng::seed_from_u64(seed);
                let mut sample = |rows| {
                    let values = Vec::from_iter((0..rows * width).map(|_| rng.random_range(-1.0..2.0)));
                    tensor(&values, [rows, width], &device)
                };
                let [input, weight, bias] = [rows, 1, 1].map(|rows| sample(rows).require_grad());
                let output = layer(input.clone(), weight.clone().flatten(0, 1), bias.clone().flatten(0, 1), activation);
                let gradients = (output.clone() * sample(rows)).sum().backward();
                let found = [input, weight, bias].map(|operand| values(operand.grad(&gradients).unwrap()));
                Some([values(output), found.concat()].concat())
            };
            let expected = run("cpu", with_burn).unwrap();
            for (name, simd) in Simd::available().into_iter().flat_map(|simd| [("cpu", simd), ("ndarray", simd)]) {
                let Some(found) = simd.force(|| run(name, layer_norm)) else { continue };
                let is_near =
                    |(found, expected): (&f32, &f32)| (found - expected).abs() < 2e-4 * (1.0 + expected.abs());
                assert!(found.iter().zip(&expected).all(is_near), "{rows}×{width}, {activation:?}, {simd}, {name}");
            }
        }
    }
}
