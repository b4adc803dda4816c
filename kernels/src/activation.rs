//! Activation functions.

use std::f32::consts::FRAC_1_SQRT_2;

use burn::backend::Dispatch;
use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use serde::{Deserialize, Serialize};

use crate::Simd;
use crate::backend::{Unary, UnaryOps};
use crate::cpu::activation::Smooth;
use crate::devices::has_kernels;

/// An activation function, which acts on each element by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Activation {
    /// `x`
    Identity,
    /// `max(x, 0)`
    Relu,
    /// `tanh(x)`
    Tanh,
    /// `x` if that is positive, and otherwise `eˣ − 1` (Clevert et al. 2016).
    Elu,
    /// `x · Φ(x)`, where Φ is the standard normal distribution function (Hendrycks and Gimpel 2016). This is the exact
    /// form, which is PyTorch's default, and not the approximation by `tanh`.
    Gelu,
}

impl Activation {
    /// Applies the function to each element of `input`.
    pub fn apply<const D: usize>(self, input: Tensor<D>) -> Tensor<D> {
        let function = match self {
            Self::Identity => return input,
            Self::Relu => return relu(input),
            Self::Tanh => Smooth::Tanh,
            Self::Elu => Smooth::Elu,
            Self::Gelu => Smooth::Gelu,
        };
        if !has_kernels(&input.device()) {
            return with_burn(function, input);
        }
        Tensor::from_dispatch(Dispatch::unary(input.into_dispatch(), Unary::Activation(function, Simd::current())))
    }

    /// Applies the function to the output of a layer's kernel, unless it is the ReLU, which that kernel has fused.
    pub(crate) fn after_kernel<const D: usize>(self, output: Tensor<D>) -> Tensor<D> {
        if self == Self::Relu { output } else { self.apply(output) }
    }
}

fn with_burn<const D: usize>(function: Smooth, input: Tensor<D>) -> Tensor<D> {
    match function {
        Smooth::Tanh => input.tanh(),
        // burn's `elu` takes the exponential of positive inputs too. Where that overflows, its gradient is NaN.
        Smooth::Elu => {
            let is_positive = input.clone().greater_scalar(0);
            let negative_branch = input.clone().mask_fill(is_positive.clone(), 0).exp() - 1;
            negative_branch.mask_where(is_positive, input)
        }
        // On most backends, burn's `gelu` has the gradient of the approximation by `tanh`.
        Smooth::Gelu => ((input.clone() * FRAC_1_SQRT_2).erf() + 1) * input * 0.5,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{device, tensor, values};

    /// Only another backend takes the path through burn's operations, so it is run here on the CPU.
    #[test]
    fn burns_operations_agree_with_the_kernel_in_values_and_gradients() {
        let inputs = [-200.0, -3.0, -0.5, 0.0, 0.25, 2.0, 200.0];
        let run = |apply: &dyn Fn(Tensor<1>) -> Tensor<1>| {
            let input = tensor(&inputs, [inputs.len()], &device("cpu").unwrap().autodiff()).require_grad();
            let output = apply(input.clone());
            let gradient = input.grad(&output.clone().sum().backward()).unwrap();
            [values(output), values(gradient)].concat()
        };
        let pairs =
            [(Activation::Tanh, Smooth::Tanh), (Activation::Elu, Smooth::Elu), (Activation::Gelu, Smooth::Gelu)];
        for (activation, function) in pairs {
            let kernel = run(&|input| activation.apply(input));
            let burn = run(&|input| with_burn(function, input));
            assert!(kernel.iter().zip(&burn).all(|(a, b)| (a - b).abs() < 2e-6), "{kernel:?} {burn:?}");
        }
    }
}
