//! Lending our buffers to burn, so that they come back to the pool when a tensor is dropped.

use std::mem::MaybeUninit;
use std::sync::Arc;

use burn::tensor::{DType, Shape, TensorData};
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

use crate::cpu::buffer::{ALIGNMENT, Buffer};

impl Buffer {
    pub(crate) fn into_data(self, shape: Shape) -> TensorData {
        let len = size_of_val(&self[..]);
        // SAFETY: a buffer's floats are all initialised.
        let bytes = unsafe { Bytes::from_controller(Box::new(Lent(Arc::new(self))), len) };
        TensorData::from_bytes(bytes, shape, DType::F32)
    }
}

/// Shared between clones until one of them is written.
struct Lent(Arc<Buffer>);

impl AllocationController for Lent {
    fn alloc_align(&self) -> usize {
        ALIGNMENT
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Other
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: this is the buffer's own memory, borrowed for as long, and any bytes are valid `MaybeUninit`s.
        Ok(unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), size_of_val(&self.0[..])) })
    }

    unsafe fn memory_mut(&mut self, _: AccessPolicy) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        let floats = &mut Arc::make_mut(&mut self.0)[..];
        // SAFETY: as above. The caller promises to write only initialised bytes, and any four of them are a float.
        Ok(unsafe { std::slice::from_raw_parts_mut(floats.as_mut_ptr().cast(), size_of_val(floats)) })
    }

    fn duplicate(&self) -> Option<Box<dyn AllocationController>> {
        Some(Box::new(Self(self.0.clone())))
    }
}
