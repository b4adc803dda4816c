//! Moving a target network's weights towards the online network's.

use burn::backend::TensorMetadata;

#[cfg(feature = "cuda")]
use crate::backend::gpu::updates::{Change, change};
use crate::backend::{host_values, host_values_mut};
use crate::cpu::elementwise;
use crate::{AnyTensor, Simd};

/// [`blend`] for each pair of tensors. On a GPU, that is one launch.
pub fn blend_all(targets: &mut [AnyTensor], online: &[AnyTensor], tau: f32) {
    let pairs = Vec::from_iter(targets.iter_mut().zip(online));
    #[cfg(feature = "cuda")]
    if !pairs.is_empty() && pairs.iter().all(|(target, online)| target.is_like(online) && online.on_gpu().is_some()) {
        let changes = pairs.into_iter().map(|(target, read)| Change { read, changed: vec![target] });
        return change(changes.collect(), &[], move |gpu, tensors, _| crate::cuda::updates::blend(gpu, tensors, tau));
    }
    pairs.into_iter().for_each(|(target, online)| blend(target, online, tau));
}

/// The soft update `τ · online + (1 − τ) · target`, in place if nothing else holds `target`.
#[doc(hidden)]
pub fn blend(target: &mut AnyTensor, online: &AnyTensor, tau: f32) {
    let shape = target.0.shape();
    assert_eq!(shape, online.0.shape(), "only tensors of one shape can be blended");
    if let (Some(online), Some(values)) = (host_values(&online.0), host_values_mut(&mut target.0)) {
        return elementwise::blend(Simd::current(), values, &online, tau);
    }
    *target = AnyTensor::new(online.clone().flatten() * tau + target.clone().flatten() * (1.0 - tau)).reshape(shape);
}
