//! Sparing a GPU its many small uploads, and the host its waits for downloads.

use std::sync::{Arc, LazyLock};

#[cfg(feature = "cuda")]
use burn::tensor::DType;
use burn::tensor::{Device, Int, Tensor, TensorData};

#[cfg(feature = "cuda")]
use crate::backend::gpu::{self, transfers::Packed};
use crate::{AnyTensor, DeviceError, Pixels, tensor};

/// What makes tensors on a device.
pub struct Upload<'a> {
    device: &'a Device,
    #[cfg(feature = "cuda")]
    packed: Option<Packed>,
}

impl<'a> Upload<'a> {
    /// Each tensor is copied as it is made.
    pub fn separately(device: &'a Device) -> Self {
        Self {
            device,
            #[cfg(feature = "cuda")]
            packed: None,
        }
    }

    /// On a GPU, all the tensors that `fill` makes are copied in one piece, once it returns. So it must not compute
    /// with them.
    pub fn together<T>(device: &'a Device, fill: impl FnOnce(&mut Self) -> T) -> T {
        #[cfg(feature = "cuda")]
        if let Some(gpu) = gpu::gpu_of(device).filter(|_| !device.is_autodiff()) {
            let mut upload = Self { device, packed: Some(Packed::new(&gpu)) };
            let filled = fill(&mut upload);
            upload.packed.into_iter().for_each(Packed::send);
            return filled;
        }
        fill(&mut Self::separately(device))
    }

    /// As [`tensor`].
    pub fn tensor<const D: usize>(&mut self, values: &[f32], shape: [usize; D]) -> Tensor<D> {
        #[cfg(feature = "cuda")]
        if let Some(packed) = &mut self.packed {
            return AnyTensor::from_gpu(packed.add(bytemuck::cast_slice(values), shape.into(), DType::F32))
                .into_tensor();
        }
        tensor(values, shape, self.device)
    }

    /// As [`Pixels::new`].
    pub fn pixels(&mut self, bytes: &[u8], shape: [usize; 4]) -> Pixels {
        #[cfg(feature = "cuda")]
        if let Some(packed) = &mut self.packed {
            let len: usize = shape.iter().product();
            return Pixels::on_device(gpu::integers(packed.add(bytes, [len].into(), DType::U8)), shape);
        }
        Pixels::new(bytes, shape, self.device)
    }

    /// A tensor of these integers.
    pub fn indices(&mut self, indices: &[i32]) -> Tensor<1, Int> {
        #[cfg(feature = "cuda")]
        if let Some(packed) = &mut self.packed {
            return gpu::integers(packed.add(bytemuck::cast_slice(indices), [indices.len()].into(), DType::I32));
        }
        Tensor::from_data(TensorData::new(indices.to_vec(), [indices.len()]), self.device)
    }
}

type Arrival = Result<Vec<Vec<f32>>, String>;

/// The values that a tensor has once all the work that is queued now is done.
#[derive(Clone, Debug)]
pub struct Download {
    /// Those of all the tensors that were started together.
    all: Arc<LazyLock<Arrival, Box<dyn FnOnce() -> Arrival + Send>>>,
    index: usize,
}

impl Download {
    /// Starts one for each of these tensors, which are on one device.
    pub fn start(tensors: &[AnyTensor]) -> Vec<Self> {
        let all = Arc::new(LazyLock::new(waiting_for(tensors.to_vec())));
        (0..tensors.len()).map(|index| Self { all: all.clone(), index }).collect()
    }

    /// Waits for them, and not for any work that was queued later.
    pub fn values(&self) -> Result<&[f32], DeviceError> {
        match &**self.all {
            Ok(all) => Ok(&all[self.index]),
            Err(cause) => Err(DeviceError(format!("the device failed: {cause}"))),
        }
    }
}

fn waiting_for(tensors: Vec<AnyTensor>) -> Box<dyn FnOnce() -> Arrival + Send> {
    #[cfg(feature = "cuda")]
    if let Some(on_gpu) = tensors.iter().map(AnyTensor::on_gpu).collect::<Option<Vec<_>>>()
        && !on_gpu.is_empty()
    {
        return Box::new(gpu::transfers::start_download(on_gpu));
    }
    Box::new(move || Ok(tensors.iter().map(AnyTensor::values).collect()))
}
