//! The backends whose tensors lie in this process's memory. All that is particular to one of them is here.
#![allow(deprecated)] // burn has deprecated ndarray.

use std::borrow::Cow;

use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, BackendTensor, DispatchDevice, DispatchTensor, DispatchTensorKind, Flex};
#[cfg(feature = "ndarray")]
use burn::backend::{NdArray, ndarray::NdArrayTensor};
use burn::tensor::{Device, Shape};

use crate::cpu::buffer::Buffer;

/// A backend whose `f32` tensors the kernels can read and write. Values are in row-major order.
pub(crate) trait Host: Backend {
    fn values(tensor: &FloatTensor<Self>) -> Cow<'_, [f32]>;
    /// Copies first if another tensor shares the memory.
    fn values_mut(tensor: &mut FloatTensor<Self>) -> &mut [f32];
    fn tensor(values: Buffer, shape: Shape) -> FloatTensor<Self>;
}

impl Host for Flex {
    fn values(tensor: &FlexTensor) -> Cow<'_, [f32]> {
        tensor.as_slice().map_or_else(|| tensor.to_contiguous().storage().to_vec().into(), Cow::Borrowed)
    }

    fn values_mut(tensor: &mut FlexTensor) -> &mut [f32] {
        *tensor = tensor.to_contiguous();
        tensor.storage_mut()
    }

    fn tensor(values: Buffer, shape: Shape) -> FlexTensor {
        FlexTensor::from_data(values.into_data(shape))
    }
}

#[cfg(feature = "ndarray")]
impl Host for NdArray {
    fn values(tensor: &NdArrayTensor) -> Cow<'_, [f32]> {
        let NdArrayTensor::F32(storage) = tensor else { panic!("the kernels take f32 tensors") };
        let view = storage.view();
        view.to_slice().map_or_else(|| view.iter().copied().collect(), Cow::Borrowed)
    }

    fn values_mut(tensor: &mut NdArrayTensor) -> &mut [f32] {
        let NdArrayTensor::F32(storage) = tensor else { panic!("the kernels take f32 tensors") };
        let array = storage.ensure_owned();
        if !array.is_standard_layout() {
            *array = array.as_standard_layout().into_owned().into_shared();
        }
        array.as_slice_mut().expect("the layout is standard")
    }

    fn tensor(values: Buffer, shape: Shape) -> NdArrayTensor {
        NdArrayTensor::from_data(values.into_data(shape))
    }
}

pub(crate) fn is_host(device: &Device) -> bool {
    match device.clone().without_autodiff().as_dispatch() {
        DispatchDevice::Flex(_) => true,
        #[cfg(feature = "ndarray")]
        DispatchDevice::NdArray(_) => true,
        _ => false,
    }
}

/// The values of a host tensor that has no gradient.
pub(crate) fn host_values(tensor: &DispatchTensor) -> Option<Cow<'_, [f32]>> {
    match &tensor.kind {
        DispatchTensorKind::Flex(BackendTensor::Float(tensor)) => Some(Flex::values(tensor)),
        #[cfg(feature = "ndarray")]
        DispatchTensorKind::NdArray(BackendTensor::Float(tensor)) => Some(NdArray::values(tensor)),
        _ => None,
    }
}

/// As [`host_values`], to be written.
pub(crate) fn host_values_mut(tensor: &mut DispatchTensor) -> Option<&mut [f32]> {
    match &mut tensor.kind {
        DispatchTensorKind::Flex(BackendTensor::Float(tensor)) => Some(Flex::values_mut(tensor)),
        #[cfg(feature = "ndarray")]
        DispatchTensorKind::NdArray(BackendTensor::Float(tensor)) => Some(NdArray::values_mut(tensor)),
        _ => None,
    }
}
