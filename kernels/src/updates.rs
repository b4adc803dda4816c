//! Changing weights: Adam with one global gradient norm, and the soft update.

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;

use crate::backend::{host_values, host_values_mut};
use crate::cpu::elementwise::{self, AdamFactors};
use crate::{AnyTensor, Simd, tensor, values};

/// The L2 norm of all these tensors together, of which there must be at least one: `[1]`.
pub fn global_norm<'a>(tensors: impl IntoIterator<Item = &'a AnyTensor>) -> Tensor<1> {
    let tensors = Vec::from_iter(tensors);
    #[cfg(feature = "cuda")]
    if let Some(on_gpu) = tensors.iter().map(|tensor| tensor.on_gpu()).collect() {
        return AnyTensor::from_gpu(crate::cuda::updates::global_norm(on_gpu)).into_tensor();
    }
    let (mut on_host, mut elsewhere, mut device) = (0.0, Vec::new(), None);
    for tensor in tensors {
        device = device.or_else(|| Some(tensor.0.device().into()));
        match host_values(&tensor.0) {
            Some(values) => on_host += elementwise::sum_of_squares(Simd::current(), &values),
            None => elsewhere.push(tensor.clone().flatten().square().sum()),
        }
    }
    match elsewhere.into_iter().reduce(|sum, part| sum + part) {
        Some(sum) => sum.sqrt(),
        None => tensor(&[on_host.sqrt() as f32], [1], &device.expect("a norm needs at least one tensor")),
    }
}

/// Adam's running averages for one tensor of weights.
#[derive(Clone, Debug)]
pub struct Moments {
    /// Of the gradient.
    pub first: AnyTensor,
    /// Of its square.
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
pub struct AdamStep {
    factors: AdamFactors,
    /// The norm of all gradients, and its limit.
    clip: Option<(Tensor<1>, f32)>,
}

impl AdamStep {
    /// Step number `count`, from 1.
    pub fn new(learning_rate: f64, betas: [f64; 2], epsilon: f64, count: u64) -> Self {
        let [first_bias, second_bias] = betas.map(|beta| 1.0 - beta.powf(count as f64));
        let factors = AdamFactors {
            gradient_scale: 1.0,
            shares: betas.map(|beta| (1.0 - beta) as f32),
            // The bias corrections are moved out of the fraction, where they would cost a pass each.
            step: (learning_rate * second_bias.sqrt() / first_bias) as f32,
            epsilon: (epsilon * second_bias.sqrt()) as f32,
        };
        Self { factors, clip: None }
    }

    /// First multiplies every gradient by `min(1, limit / (norm + 10⁻⁶))`, where `norm` is their [`global_norm`].
    #[must_use]
    pub fn clipped(mut self, norm: Tensor<1>, limit: f32) -> Self {
        if crate::backend::is_host(&norm.device()) {
            self.factors.gradient_scale = (limit / (values(norm)[0] + 1e-6)).min(1.0);
        } else {
            self.clip = Some((norm, limit));
        }
        self
    }

    /// Steps one tensor of weights, in place if nothing else holds it.
    pub fn apply(&self, weight: &mut AnyTensor, gradient: &AnyTensor, moments: &mut Moments) {
        let shape = weight.0.shape();
        assert!([gradient, &moments.first, &moments.second].iter().all(|other| other.0.shape() == shape));
        let on_host = [&mut *weight, &mut moments.first, &mut moments.second].map(|own| host_values_mut(&mut own.0));
        if let (Some(gradient), [Some(weights), Some(first), Some(second)]) = (host_values(&gradient.0), on_host) {
            return elementwise::adam(Simd::current(), self.factors, &gradient, [weights, first, second]);
        }
        #[cfg(feature = "cuda")]
        if let Some(stepped) = self.apply_on_gpu(weight, gradient, moments) {
            [*weight, moments.first, moments.second] = stepped;
            return;
        }
        *weight = self.apply_with_burn(weight.clone(), gradient, moments);
    }

    #[cfg(feature = "cuda")]
    fn apply_on_gpu(&self, weight: &AnyTensor, gradient: &AnyTensor, moments: &Moments) -> Option<[AnyTensor; 3]> {
        let (norm, limit) = self.clip.clone()?;
        let operands = [weight, &moments.first, &moments.second, gradient, &AnyTensor::new(norm)];
        let operands = operands.iter().map(|operand| operand.on_gpu()).collect::<Option<_>>()?;
        Some(crate::cuda::updates::adam(operands, self.factors, limit).map(AnyTensor::from_gpu))
    }

    fn apply_with_burn(&self, weight: AnyTensor, gradient: &AnyTensor, moments: &mut Moments) -> AnyTensor {
        let AdamFactors { gradient_scale, shares, step, epsilon } = self.factors;
        let gradient = match self.clip.clone() {
            Some((norm, limit)) => gradient.clone().flatten() * ((norm + 1e-6).recip() * limit).clamp_max(1.0),
            None => gradient.clone().flatten() * gradient_scale,
        };
        let first = moments.first.clone().flatten() * (1.0 - shares[0]) + gradient.clone() * shares[0];
        let second = moments.second.clone().flatten() * (1.0 - shares[1]) + gradient.square() * shares[1];
        let shape = weight.0.shape();
        let weight = weight.flatten() - first.clone() / (second.clone().sqrt() + epsilon) * step;
        let [weight, first, second] = [weight, first, second].map(|flat| AnyTensor::new(flat).reshape(shape.clone()));
        *moments = Moments { first, second };
        weight
    }
}

/// The soft update `τ · online + (1 − τ) · target`, in place if nothing else holds `target`.
pub fn blend(target: &mut AnyTensor, online: &AnyTensor, tau: f32) {
    let shape = target.0.shape();
    assert_eq!(shape, online.0.shape(), "only tensors of one shape can be blended");
    if let (Some(online), Some(values)) = (host_values(&online.0), host_values_mut(&mut target.0)) {
        return elementwise::blend(Simd::current(), values, &online, tau);
    }
    *target = AnyTensor::new(online.clone().flatten() * tau + target.clone().flatten() * (1.0 - tau)).reshape(shape);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No test machine need have a device that takes this path, so it is run here on the CPU.
    #[test]
    fn burns_operations_take_the_same_step_as_the_kernel() {
        let cpu = crate::device("cpu").unwrap();
        let of = |values: [f32; 4]| AnyTensor::from_values(&values, &[2, 2], &cpu);
        let (weight, gradient) = (of([1.0, 2.0, 3.0, 4.0]), of([3.0, -4.0, 0.0, 12.0]));
        let mut moments = [(); 2].map(|()| Moments { first: of([0.1, 0.2, -0.3, 0.0]), second: of([0.5; 4]) });
        let (step, norm) = (AdamStep::new(0.1, [0.9, 0.999], 0.01, 3), global_norm([&gradient]));
        let mut kernel = weight.clone();
        step.clone().clipped(norm.clone(), 2.0).apply(&mut kernel, &gradient, &mut moments[0]);
        let burn = AdamStep { clip: Some((norm, 2.0)), ..step }.apply_with_burn(weight, &gradient, &mut moments[1]);
        for (ours, theirs) in [(&kernel, &burn), (&moments[0].first, &moments[1].first)] {
            assert!(ours.values().iter().zip(theirs.values()).all(|(ours, theirs)| (ours - theirs).abs() < 1e-6));
        }
    }
}
