//! Clipping gradients by one norm over all of them.

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;

use crate::backend::{host_values, is_host};
use crate::cpu::elementwise;
use crate::{AnyTensor, Simd, tensor, values};

/// The L2 norm of all these tensors together, of which there must be at least one: `[1]`.
pub fn global_norm<'a>(tensors: impl IntoIterator<Item = &'a AnyTensor>) -> Tensor<1> {
    let tensors = Vec::from_iter(tensors);
    #[cfg(feature = "cuda")]
    if let Some(on_gpu) = tensors.iter().map(|tensor| tensor.on_gpu()).collect() {
        return AnyTensor::from_gpu(crate::backend::gpu::updates::global_norm(on_gpu)).into_tensor();
    }
    let mut on_host = 0.0;
    let mut elsewhere = Vec::new();
    let mut device = None;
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

/// The factor on every gradient of one step: `min(1, limit / (norm + 10⁻⁶))`.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant)] // A step has one.
pub(super) enum Clipping {
    /// The factor is known to the host.
    Scale(f32),
    /// The norm stays on its device, so that the host need not wait for it.
    OnDevice { norm: Tensor<1>, limit: f32 },
}

impl Clipping {
    pub(super) fn new(norm: Tensor<1>, limit: f32) -> Self {
        if is_host(&norm.device()) {
            Self::Scale((limit / (values(norm)[0] + 1e-6)).min(1.0))
        } else {
            Self::OnDevice { norm, limit }
        }
    }

    /// The norm and its limit, if the norm is on a GPU.
    #[cfg(feature = "cuda")]
    pub(super) fn on_gpu(&self) -> Option<(AnyTensor, f32)> {
        let Self::OnDevice { norm, limit } = self else { return None };
        crate::is_gpu(&norm.device()).then(|| (AnyTensor::new(norm.clone()), *limit))
    }

    /// The clipped gradient along one axis, by burn's operations.
    pub(super) fn apply(&self, gradient: &AnyTensor) -> Tensor<1> {
        let gradient = gradient.clone().flatten();
        match self {
            Self::Scale(scale) => gradient * *scale,
            Self::OnDevice { norm, limit } => gradient * ((norm.clone() + 1e-6).recip() * *limit).clamp_max(1.0),
        }
    }
}
