//! Images that stay bytes until the first layer.

use std::sync::Arc;

use burn::tensor::{DType, Device, Int, Tensor, TensorData};

use crate::backend::is_host;
use crate::cpu::buffer::Buffer;
use crate::cpu::elementwise::copy_bytes;
use crate::{AnyTensor, Scaling};

/// A batch of byte images on a device: `[N, channels, height, width]`. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Pixels {
    shape: [usize; 4],
    device: Device,
    storage: Storage,
}

#[derive(Clone, Debug)]
enum Storage {
    Host(Arc<Buffer>),
    /// Along one axis, so that the device does not pad the rows.
    Device(Box<Tensor<1, Int>>),
}

impl Pixels {
    /// Copies `bytes` to the device.
    pub fn new(bytes: &[u8], shape: [usize; 4], device: &Device) -> Self {
        assert_eq!(bytes.len(), shape.iter().product::<usize>(), "these bytes do not have the shape {shape:?}");
        let storage = if is_host(device) {
            let mut buffer = Buffer::any(bytes.len().div_ceil(size_of::<f32>()));
            copy_bytes(bytes, bytemuck::cast_slice_mut(&mut buffer));
            Storage::Host(Arc::new(buffer))
        } else {
            Storage::Device(Box::new(upload(bytes, device)))
        };
        Self { shape, device: device.clone(), storage }
    }

    /// The images in `bytes`, which are not on the host.
    #[cfg(feature = "cuda")]
    pub(crate) fn on_device(bytes: Tensor<1, Int>, shape: [usize; 4]) -> Self {
        Self { shape, device: bytes.device(), storage: Storage::Device(Box::new(bytes)) }
    }

    /// Its bytes, for a [`Graph`](crate::Graph) to look at, unless they are on the host.
    #[doc(hidden)]
    pub fn device_tensor(&self) -> Option<AnyTensor> {
        match &self.storage {
            Storage::Host(_) => None,
            Storage::Device(bytes) => Some(AnyTensor::of_indices((**bytes).clone())),
        }
    }

    /// `[N, channels, height, width]`
    pub fn shape(&self) -> [usize; 4] {
        self.shape
    }

    /// The images as floats, for burn's own operations: `[N, channels, height, width]`.
    pub fn to_floats(&self, scaling: Scaling) -> Tensor<4> {
        ((self.device_bytes().float() - f32::from(scaling.offset)) * scaling.scale).reshape(self.shape)
    }

    pub(crate) fn device_bytes(&self) -> Tensor<1, Int> {
        match &self.storage {
            Storage::Host(_) => upload(self.host_bytes(), &self.device),
            Storage::Device(bytes) => (**bytes).clone(),
        }
    }

    pub(crate) fn host_bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Host(buffer) => &bytemuck::cast_slice(buffer)[..self.shape.iter().product()],
            Storage::Device(_) => panic!("the pixels are on another device than the weights"),
        }
    }
}

fn upload(bytes: &[u8], device: &Device) -> Tensor<1, Int> {
    Tensor::from_data(TensorData::new(bytes.to_vec(), [bytes.len()]), (device, DType::U8))
}
