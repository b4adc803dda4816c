//! Moving numbers into and out of tensors.

use std::borrow::Cow;

use burn::backend::ops::FloatTensorOps;
use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn::tensor::{Device, Int, Shape, Tensor, Transaction};

#[cfg(feature = "cuda")]
use crate::backend::gpu;
use crate::backend::{host_values, is_host};
use crate::cpu::buffer::Buffer;
use crate::is_gpu;

/// A tensor of these values, in memory that is aligned for the kernels.
pub fn tensor<const D: usize>(values: &[f32], shape: [usize; D], device: &Device) -> Tensor<D> {
    if D > 1 && is_gpu(device) {
        // burn would pad each row, and each of our kernels would then have to start with a copy.
        return tensor(values, [values.len()], device).reshape(shape);
    }
    Tensor::from_data(Buffer::copy_of(values).into_data(shape.into()), device)
}

/// A tensor's values, in row-major order.
pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    AnyTensor::new(tensor).values()
}

/// The values of each of these tensors, which are on one device. A GPU is waited for only once, and what the host
/// holds in order is not copied.
pub fn values_together(tensors: &[AnyTensor]) -> Vec<Cow<'_, [f32]>> {
    if let Some(values) = tensors.iter().map(|tensor| host_values(&tensor.0)).collect() {
        return values;
    }
    let reads = tensors.iter().fold(Transaction::default(), |reads, tensor| reads.register(tensor.clone().flatten()));
    reads.execute().iter().map(|data| data.iter().collect()).collect()
}

/// A tensor of any rank, with no gradient, so that a network's weights can stand in one list.
#[derive(Clone, Debug)]
pub struct AnyTensor(pub(crate) DispatchTensor);

impl AnyTensor {
    /// Forgets the rank.
    pub fn new<const D: usize>(tensor: Tensor<D>) -> Self {
        Self(tensor.without_autodiff().into_dispatch())
    }

    /// A tensor of integers, only for a [`Graph`](crate::Graph) to look at.
    #[doc(hidden)]
    pub fn of_indices(tensor: Tensor<1, Int>) -> Self {
        Self(tensor.into_dispatch())
    }

    /// A tensor of these values, in memory that is aligned for the kernels.
    pub fn from_values(values: &[f32], shape: &[usize], device: &Device) -> Self {
        Self::new(tensor(values, [values.len()], device)).reshape(shape.to_vec().into())
    }

    /// A tensor of other values, with this one's shape and device.
    #[must_use]
    pub fn with_values(&self, values: &[f32]) -> Self {
        Self::from_values(values, &self.shape(), &self.0.device().into())
    }

    /// As [`with_values`](Self::with_values), but `write` puts them in place, and must set them all.
    pub fn with_written<E>(&self, write: impl FnOnce(&mut [f32]) -> Result<(), E>) -> Result<Self, E> {
        let mut values = Buffer::any(self.0.shape().num_elements());
        write(&mut values)?;
        let data = values.into_data([self.0.shape().num_elements()].into());
        Ok(Self::new(Tensor::<1>::from_data(data, &Device::from(self.0.device()))).reshape(self.0.shape()))
    }

    /// Whether both have one shape and one device.
    pub fn is_like(&self, other: &Self) -> bool {
        self.0.shape() == other.0.shape() && self.0.device() == other.0.device()
    }

    /// Whether its values can be read without waiting for another device.
    pub fn is_on_host(&self) -> bool {
        is_host(&self.0.device().into())
    }

    /// The tensor again, which must have this rank.
    pub fn into_tensor<const D: usize>(self) -> Tensor<D> {
        assert_eq!(self.0.shape().len(), D, "a tensor was given another rank than it had");
        Tensor::from_dispatch(self.0)
    }

    /// The length of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.0.shape().to_vec()
    }

    /// The values, in row-major order.
    pub fn values(&self) -> Vec<f32> {
        match host_values(&self.0) {
            Some(values) => values.into_owned(),
            None => self.clone().flatten().into_data().iter().collect(),
        }
    }

    /// `self + factor · other`, which must have one shape.
    #[must_use]
    pub fn plus(&self, other: &Self, factor: f32) -> Self {
        Self::new(self.clone().flatten() + other.clone().flatten() * factor).reshape(self.0.shape())
    }

    /// Its values along one axis.
    pub fn flatten(self) -> Tensor<1> {
        let len = self.0.shape().num_elements();
        self.reshape([len].into()).into_tensor()
    }

    /// Replaces the values with what `change` makes of them along one axis, and gives that too.
    pub(crate) fn update(&mut self, change: impl FnOnce(Tensor<1>) -> Tensor<1>) -> Tensor<1> {
        let changed = change(self.clone().flatten());
        *self = Self::new(changed.clone()).reshape(self.0.shape());
        changed
    }

    pub(crate) fn reshape(self, shape: Shape) -> Self {
        Self(Dispatch::float_reshape(self.0, shape))
    }
}

#[cfg(feature = "cuda")]
impl AnyTensor {
    pub(crate) fn on_gpu(&self) -> Option<gpu::Queued> {
        gpu::queued(&self.0).cloned()
    }

    pub(crate) fn from_gpu(tensor: gpu::Queued) -> Self {
        use burn::backend::{BackendTensor, DispatchAutodiffContext, DispatchTensorKind};
        let kind = DispatchTensorKind::Cube(BackendTensor::Float(tensor));
        Self(DispatchTensor { kind, autodiff: DispatchAutodiffContext::Disabled })
    }
}
