//! One step of RMSProp.

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;

use super::Stepped;
use super::clipping::Clipping;
use crate::backend::{host_values, host_values_mut};
use crate::cpu::optimizers::{self, RmsPropFactors, RmsPropSlices};
use crate::{AnyTensor, Simd};

/// RMSProp's running averages for one tensor of weights.
#[derive(Clone, Debug)]
pub struct RmsPropAverages {
    /// The average of the gradient's square.
    pub square: AnyTensor,
    /// The average of the gradient, if the step is centered.
    pub mean: Option<AnyTensor>,
    /// The decaying sum of the normalised gradients, if the step has momentum.
    pub velocity: Option<AnyTensor>,
}

/// One step of RMSProp, as PyTorch takes it.
#[derive(Clone, Debug)]
pub struct RmsPropStep {
    factors: RmsPropFactors,
    clipping: Clipping,
}

impl RmsPropStep {
    /// A step that first scales gradients whose [`global_norm`](crate::global_norm) is `norm` down to `max_norm`.
    pub fn new(factors: RmsPropFactors, norm: Tensor<1>, max_norm: f32) -> Self {
        Self { factors, clipping: Clipping::new(norm, max_norm) }
    }

    /// Steps each of these, which have the same kinds of average. On a GPU, that is one launch.
    pub fn apply_to_all(&self, tensors: Vec<Stepped<'_, RmsPropAverages>>) {
        for Stepped { weight, gradient, averages } in &tensors {
            for other in [gradient, &averages.square].into_iter().chain(&averages.mean).chain(&averages.velocity) {
                assert_eq!(other.0.shape(), weight.0.shape(), "the gradient and the averages have the weights' shape");
            }
        }
        #[cfg(feature = "cuda")]
        if let Some((norm, limit)) = self.clipping.on_gpu().filter(|_| !tensors.is_empty()) {
            return self.apply_on_gpu(tensors, &norm, limit);
        }
        tensors.into_iter().for_each(|tensor| self.apply_to_one(tensor));
    }

    #[cfg(feature = "cuda")]
    fn apply_on_gpu(&self, tensors: Vec<Stepped<'_, RmsPropAverages>>, norm: &AnyTensor, limit: f32) {
        use crate::backend::gpu::updates::{Change, change};
        use crate::cuda::updates::{Clip, rms_prop};

        let kinds = [tensors[0].averages.mean.is_some(), tensors[0].averages.velocity.is_some()];
        let changes = tensors.into_iter().map(|Stepped { weight, gradient, averages }| {
            let RmsPropAverages { square, mean, velocity } = averages;
            assert_eq!([mean.is_some(), velocity.is_some()], kinds, "all weights have the same kinds of average");
            Change { read: gradient, changed: [weight, square].into_iter().chain(mean).chain(velocity).collect() }
        });
        let factors = self.factors;
        change(changes.collect(), &[norm], move |gpu, tensors, shared| {
            rms_prop(gpu, tensors, Clip { norm: &shared[0], limit }, factors, kinds);
        });
    }

    fn apply_to_one(&self, Stepped { weight, gradient, averages }: Stepped<'_, RmsPropAverages>) {
        match (&self.clipping, host_values(&gradient.0), host_slices(weight, averages)) {
            (Clipping::Scale(scale), Some(gradient), Some(slices)) => {
                optimizers::rms_prop(Simd::current(), self.factors, &gradient, *scale, slices);
            }
            _ => self.apply_with_burn(weight, gradient, averages),
        }
    }

    fn apply_with_burn(&self, weight: &mut AnyTensor, gradient: &AnyTensor, averages: &mut RmsPropAverages) {
        let RmsPropFactors { learning_rate, fraction, epsilon, momentum } = self.factors;
        let gradient = self.clipping.apply(gradient);
        let mut variance =
            averages.square.update(|square| square * (1.0 - fraction) + gradient.clone().square() * fraction);
        if let Some(mean) = &mut averages.mean {
            let mean = mean.update(|mean| mean * (1.0 - fraction) + gradient.clone() * fraction);
            variance = (variance - mean.square()).clamp_min(0.0);
        }
        let mut direction = gradient / (variance.sqrt() + epsilon);
        if let Some(velocity) = &mut averages.velocity {
            direction = velocity.update(|velocity| velocity * momentum + direction);
        }
        weight.update(|weight| weight - direction * learning_rate);
    }
}

/// The memory of the weights and of their averages, if all are on the host.
fn host_slices<'a>(weight: &'a mut AnyTensor, averages: &'a mut RmsPropAverages) -> Option<RmsPropSlices<'a>> {
    let if_present = |average: &'a mut Option<AnyTensor>| match average {
        Some(average) => host_values_mut(&mut average.0).map(Some),
        None => Some(None),
    };
    Some(RmsPropSlices {
        weights: host_values_mut(&mut weight.0)?,
        square: host_values_mut(&mut averages.square.0)?,
        mean: if_present(&mut averages.mean)?,
        velocity: if_present(&mut averages.velocity)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{device, global_norm};

    /// Only another backend takes the path through burn's operations, so it is run here on the CPU.
    #[test]
    fn burns_operations_take_the_same_steps_as_the_kernel() {
        let cpu = device("cpu").unwrap();
        // More than two of the kernel's blocks.
        let wave = |frequency: f32| {
            let values = Vec::from_iter((0..2100).map(|index| (index as f32 * frequency).sin()));
            AnyTensor::from_values(&values, &[3, 700], &cpu)
        };
        let factors = RmsPropFactors { learning_rate: 0.1, fraction: 0.2, epsilon: 0.01, momentum: 0.5 };
        for (is_centered, has_momentum) in [(false, false), (true, false), (false, true), (true, true)] {
            let run = |clipping: fn(Tensor<1>, f32) -> Clipping| {
                let mut weight = wave(1.0);
                let mut averages = RmsPropAverages {
                    square: wave(0.0),
                    mean: is_centered.then(|| wave(0.0)),
                    velocity: has_momentum.then(|| wave(0.0)),
                };
                for gradient in [0.3, 0.7, 2.0].map(wave) {
                    let step = RmsPropStep { factors, clipping: clipping(global_norm([&gradient]), 2.0) };
                    step.apply_to_one(Stepped { weight: &mut weight, gradient: &gradient, averages: &mut averages });
                }
                weight.values()
            };
            let kernel = run(Clipping::new);
            let burn = run(|norm, limit| Clipping::OnDevice { norm, limit });
            assert!(kernel.iter().zip(&burn).all(|(a, b)| (a - b).abs() < 1e-5), "{is_centered} {has_momentum}");
        }
    }
}
