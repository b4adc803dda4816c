//! One step of Adam or AdamW.

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;

use super::Stepped;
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
    /// What takes the place of the factors, in a graph.
    uploaded: Option<AnyTensor>,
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
        Self { factors, clipping: Clipping::Scale(1.0), uploaded: None }
    }

    /// The [arguments](Self::arguments) of a step that changes nothing.
    pub const IDLE: [f32; 5] =
        AdamFactors { fractions: [0.0; 2], step: 0.0, epsilon: 1.0, weight_scale: 1.0 }.to_array();

    /// The numbers in which one step differs from the next, for a [`Graph`](crate::Graph).
    pub fn arguments(&self) -> [f32; 5] {
        self.factors.to_array()
    }

    /// Has the step read its [arguments](Self::arguments) from this tensor when it runs. That needs a GPU and a limit.
    #[must_use]
    pub fn with_arguments_in(self, arguments: AnyTensor) -> Self {
        Self { uploaded: Some(arguments), ..self }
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
        self.apply_to_all(vec![Stepped { weight, gradient, averages: moments }]);
    }

    /// Steps each of these. On a GPU, that is one launch.
    pub fn apply_to_all(&self, tensors: Vec<Stepped<'_, Moments>>) {
        for Stepped { weight, gradient, averages } in &tensors {
            assert!([gradient, &averages.first, &averages.second].iter().all(|own| own.0.shape() == weight.0.shape()));
        }
        #[cfg(feature = "cuda")]
        if let Some((norm, limit)) = self.clipping.on_gpu().filter(|_| !tensors.is_empty()) {
            return self.apply_on_gpu(tensors, &norm, limit);
        }
        assert!(self.uploaded.is_none(), "only a clipped step on a GPU reads its arguments from a tensor");
        tensors.into_iter().for_each(|tensor| self.apply_to_one(tensor));
    }

    #[cfg(feature = "cuda")]
    fn apply_on_gpu(&self, tensors: Vec<Stepped<'_, Moments>>, norm: &AnyTensor, limit: f32) {
        use crate::backend::gpu::updates::{Change, change};
        use crate::cuda::updates::{Clip, adam};

        let changes = tensors.into_iter().map(|Stepped { weight, gradient, averages }| Change {
            read: gradient,
            changed: vec![weight, &mut averages.first, &mut averages.second],
        });
        let shared = Vec::from_iter([norm].into_iter().chain(&self.uploaded));
        let factors = self.factors;
        change(changes.collect(), &shared, move |gpu, tensors, shared| {
            adam(gpu, tensors, Clip { norm: &shared[0], limit }, factors, shared.get(1));
        });
    }

    fn apply_to_one(&self, Stepped { weight, gradient, averages: moments }: Stepped<'_, Moments>) {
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
        self.descend_with_burn(weight, gradient, moments);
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

    /// Only another backend takes the path through burn's operations, so it is run here on the CPU.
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
