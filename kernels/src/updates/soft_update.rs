//! Moving a target network's weights towards the online network's.

use burn::backend::TensorMetadata;

use crate::backend::{host_values, host_values_mut};
use crate::cpu::elementwise;
use crate::{AnyTensor, Simd};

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
