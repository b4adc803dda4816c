//! Spectral normalisation (Miyato et al. 2018).

use rlburn_core::Result;

use crate::burn::module::{Module, RunningState};
use crate::{Initializer, Tensor, burn};

/// The steps of the power iteration before the first pass, as in PyTorch.
const FIRST_ITERATIONS: usize = 15;

/// Divides a weight by its largest singular value σ, which it follows by power iteration.
///
/// Each pass takes one step from the stored vector. A pass with gradients keeps that step.
#[derive(Module, Debug)]
pub(crate) struct SpectralNorm {
    /// `[outputs]`: the singular vector on the side of the outputs.
    u: RunningState<Tensor<1>>,
}

impl SpectralNorm {
    /// For a `weight` whose last axis is the outputs.
    pub(crate) fn new<const D: usize>(weight: Tensor<D>, initializer: &mut Initializer) -> Result<Self> {
        let matrix = as_matrix(weight);
        let mut u = initializer.uniform([matrix.dims()[1]], 1.0)?.val();
        for _ in 0..FIRST_ITERATIONS {
            u = unit(power_step(matrix.clone(), u));
        }
        Ok(Self { u: RunningState::new(u) })
    }

    /// `weight / σ`
    pub(crate) fn forward<const D: usize>(&self, weight: Tensor<D>) -> Tensor<D> {
        let stretched = power_step(as_matrix(weight.clone()), self.u.value());
        if weight.is_tracked() {
            self.u.update(unit(stretched.clone()).detach());
        }
        weight / length(stretched).unsqueeze()
    }
}

/// `[inputs, outputs]`
fn as_matrix<const D: usize>(weight: Tensor<D>) -> Tensor<2> {
    let shape = weight.dims();
    weight.reshape([shape[..D - 1].iter().product(), shape[D - 1]])
}

/// `vᵀ W`, where `v` is the direction of `W u`, and gets no gradient. It tends to σ times the singular vector.
///
/// It does without burn's `matmul`, which may round as TF32 on a GPU.
fn power_step(matrix: Tensor<2>, u: Tensor<1>) -> Tensor<1> {
    let products = matrix.clone().without_autodiff() * u.without_autodiff().unsqueeze();
    let v = unit(products.sum_dim(1).flatten(0, 1));
    (v.unsqueeze_dim(1) * matrix).sum_dim(0).flatten(0, 1)
}

fn length(vector: Tensor<1>) -> Tensor<1> {
    vector.square().sum().sqrt().clamp_min(1e-12)
}

fn unit(vector: Tensor<1>) -> Tensor<1> {
    vector.clone() / length(vector)
}

#[cfg(test)]
mod tests {
    use rlburn_core::Seed;

    use super::*;
    use crate::{Device, Init, Learnable, tensor, values};

    fn is_near(found: &[f32], expected: &[f32]) -> bool {
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4)
    }

    /// The singular values are 5 and 1, and then 1 and 2. The norm of all elements would be √26.
    #[test]
    fn it_follows_the_largest_singular_value_only_while_it_trains() {
        let cpu = Device::flex();
        let first = tensor(&[3.0, 0.0, 4.0, 0.0, 0.0, 1.0], [3, 2], &cpu);
        let norm = SpectralNorm::new(first.clone(), &mut Initializer::new(Init::Pytorch, Seed::new(0), &cpu)).unwrap();
        assert!(is_near(&values(norm.forward(first)), &[0.6, 0.0, 0.8, 0.0, 0.0, 0.2]));

        let second = [1.0, 0.0, 0.0, 0.0, 0.0, 2.0];
        let mut norm = Learnable::new(norm);
        for _ in 0..60 {
            assert!(is_near(&values(norm.forward(tensor(&second, [3, 2], &cpu))), &second));
        }
        for _ in 0..60 {
            let weight = tensor(&second, [3, 2], &cpu.clone().autodiff()).require_grad();
            let loss = norm.tracked().forward(weight).sum();
            norm.backward(&loss);
        }
        assert!(is_near(&values(norm.forward(tensor(&second, [3, 2], &cpu))), &second.map(|weight| weight / 2.0)));
    }
}
