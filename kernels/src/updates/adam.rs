//! One step of Adam or AdamW.

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;

use super::clipping::Clipping;
use crate::backend::{host_values, host_values_mut};
use crate::cpu::optimizers::{self, AdamFactors};
use crate::{AnyTensor, Simd};

/// Adam's running averages for one tensor of weights.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Moments {
    /// The average of the gradient.
    pub first: AnyTensor,
    /// The average of the gradient's square.
    pub second: AnyTensor,
}

impl Moments {
    /// The averages before any step.
    pub fn zeros_like(weight: &AnyTensor) -> Self {
        let zeros = vec![0.0; weight.0.shape().num_elements()];
        Self { first: weight.with_values(&zeros), second: weight.with_values(&zeros) }
    }
}

/// One step of Adam, as PyTorch takes it: `θ ← θ − rate · m̂ / (√v̂ + ε)`.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct AdamStep {
    factors: AdamFactors,
    clipping: Clipping,
}

impl AdamStep {
    /// Step number `count`, from 1.
    pub fn new(learning_rate: f64, betas: [f64; 2], epsilon: f64, count: u64) -> Self {
        let [first_bias, second_bias] = betas.map(|beta| 1.0 - beta.powf(count as f64));
        let factors = AdamFactors {
            fractions: betas.map(|beta| (1.0 - beta) as f32),
            // The bias corrections are moved out of the fraction, where they would cost a pass each.
            step: (learning_rate * second_bias.sqrt() / first_bias) as f32,
            epsilon: (epsilon * second_bias.sqrt()) as f32,
            weight_scale: 1.0,
        };
        Self { factors, clipping: Clipping::Scale(1.0) }
    }

    /// First multiplies every gradient by `min(1, limit / (norm + 10⁻⁶))`, where `norm` is their
    /// [`global_norm`](crate::global_norm).
    #[must_use]
    pub fn clipped(self, norm: Tensor<1>, limit: f32) -> Self {
        Self { clipping: Clipping::new(norm, limit), ..self }
    }

    /// First shrinks every weight by this `fraction`, as AdamW does.
    #[doc(hidden)]
    #[must_use]
    pub fn with_decoupled_decay(mut self, fraction: f64) -> Self {
        self.factors.weight_scale = (1.0 - fraction) as f32;
        self
    }

    /// Steps one tensor of weights, in place if nothing else holds it.
    pub fn apply(&self, weight: &mut AnyTensor, gradient: &AnyTensor, moments: &mut Moments) {
        let shape = weight.0.shape();
        assert!([gradient, &moments.first, &moments.second].iter().all(|other| other.0.shape() == shape));
        if let Clipping::Scale(scale) = self.clipping
            && let Some(gradient) = host_values(&gradient.0)
            && let Some(weights) = host_values_mut(&mut weight.0)
            && let Some(first) = host_values_mut(&mut moments.first.0)
            && let Some(second) = host_values_mut(&mut moments.second.0)
        {
            return optimizers::adam(Simd::current(), self.factors, &gradient, scale, [weights, first, second]);
        }
        if self.factors.weight_scale != 1.0 {
            weight.update(|weight| weight * self.factors.weight_scale);
        }
        #[cfg(feature = "cuda")]
        if let Some(stepped) = self.descend_on_gpu(weight, gradient, moments) {
            [*weight, moments.first, moments.second] = stepped;
            return;
        }
        self.descend_with_burn(weight, gradient, moments);
    }

    /// The weight and its moments after the step, without the decay.
    #[cfg(feature = "cuda")]
    fn descend_on_gpu(&self, weight: &AnyTensor, gradient: &AnyTensor, moments: &Moments) -> Option<[AnyTensor; 3]> {
        let Clipping::OnDevice { norm, limit } = self.clipping.clone() else { return None };
        let operands = [weight, &moments.first, &moments.second, gradient, &AnyTensor::new(norm)];
        let operands = operands.iter().map(|operand| operand.on_gpu()).collect::<Option<_>>()?;
        Some(crate::cuda::updates::adam(operands, self.factors, limit).map(AnyTensor::from_gpu))
    }

    /// Takes the step, without the decay.
    fn descend_with_burn(&self, weight: &mut AnyTensor, gradient: &AnyTensor, moments: &mut Moments) {
        let AdamFactors { fractions, step, epsilon, .. } = self.factors;
        let gradient = self.clipping.apply(gradient);
        let first = moments.first.update(|first| first * (1.0 - fractions[0]) + gradient.clone() * fractions[0]);
        let second = moments.second.update(|second| second * (1.0 - fractions[1]) + gradient.square() * fractions[1]);
        weight.update(|weight| weight - first / (second.sqrt() + epsilon) * step);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{device, global_norm};

    /// Only a GPU takes the path through burn's operations, so it is run here on the CPU.
    #[test]
    fn burns_operations_take_the_same_step_as_the_kernel() {
        let cpu = device("cpu").unwrap();
        let of = |values: [f32; 4]| AnyTensor::from_values(&values, &[2, 2], &cpu);
        let gradient = of([3.0, -4.0, 0.0, 12.0]);
        for decay in [0.0, 0.25] {
            let run = |clipping: Clipping| {
                let mut weight = of([1.0, 2.0, 3.0, 4.0]);
                let mut moments = Moments { first: of([0.1, 0.2, -0.3, 0.0]), second: of([0.5; 4]) };
                let step = AdamStep::new(0.1, [0.9, 0.999], 0.01, 3).with_decoupled_decay(decay);
                AdamStep { clipping, ..step }.apply(&mut weight, &gradient, &mut moments);
                [weight.values(), moments.first.values()].concat()
            };
            let kernel = run(Clipping::new(global_norm([&gradient]), 2.0));
            let burn = run(Clipping::OnDevice { norm: global_norm([&gradient]), limit: 2.0 });
            assert!(kernel.iter().zip(&burn).all(|(a, b)| (a - b).abs() < 1e-6), "{kernel:?} {burn:?}");
        }
    }
}
