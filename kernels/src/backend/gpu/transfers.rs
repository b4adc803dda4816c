//! Many tensors in one upload, and downloads that are waited for later.

use std::pin::Pin;
use std::sync::{PoisonError, mpsc};

use burn::backend::TensorMetadata;
use burn::backend::fusion::custom::TensorIr;
use burn::tensor::{DType, Shape};
use burn_cubecl::CubeDevice;
use burn_std::Bytes;
use cubecl::server::{CopyDescriptor, Handle, ServerError};
use cubecl_environment::future::block_on;

use super::pinned::Pinned;
use super::queue::{Queued, each, enqueue, give_memory, hand_over, register, wake_queue};
use super::stream::Stream;

/// Each tensor starts at a multiple of this, as burn's own do.
const ALIGNMENT: usize = 512;

/// Tensors that will lie side by side in one buffer. Until they are sent they have no memory, and using one panics.
pub(crate) struct Packed {
    stream: &'static Stream,
    bytes: Pinned,
    /// Each tensor, and where its bytes start and end.
    tensors: Vec<(Queued, [usize; 2])>,
}

impl Packed {
    pub(crate) fn new(device: &CubeDevice) -> Self {
        let stream = Stream::current(device);
        wake_queue(stream);
        let latest = stream.batch.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map_or(0, Handle::size);
        Self { stream, bytes: Pinned::new(&stream.pinned, latest as usize), tensors: Vec::new() }
    }

    pub(crate) fn add(&mut self, bytes: &[u8], shape: Shape, dtype: DType) -> Queued {
        assert_eq!(bytes.len(), shape.num_elements() * dtype.size(), "these values do not have the shape {shape:?}");
        let [tensor] = each(register(self.stream, "packed", Vec::new(), [(shape, dtype)], |_, _, _| {}));
        let start = self.bytes.len();
        self.bytes.extend(bytes, ALIGNMENT);
        self.tensors.push((tensor.clone(), [start, start + bytes.len()]));
        tensor
    }

    /// They go where the latest batch was, if that is of their size and no longer in use. So a graph finds each batch
    /// in one place.
    pub(crate) fn send(self) {
        let Self { stream, bytes, tensors } = self;
        if tensors.is_empty() {
            return;
        }
        let places: Vec<(TensorIr, _)> = tensors.iter().map(|(tensor, span)| (tensor.to_ir_out(), *span)).collect();
        register(stream, "upload", Vec::new(), [], move |handles, _, _| {
            let len = bytes.len();
            let mut latest = stream.batch.lock().unwrap_or_else(PoisonError::into_inner);
            latest.take_if(|buffer| buffer.size() != len as u64 || !buffer.can_mut());
            let buffer = latest.get_or_insert_with(|| stream.client.empty(len));
            stream.client.write(buffer, bytes.into_bytes());
            for (tensor, [start, end]) in places {
                let view = buffer.clone().offset_start(start as u64).offset_end((len - end) as u64);
                give_memory(stream, handles, &tensor, view);
            }
        });
        wake_queue(stream);
    }
}

type Copying = Pin<Box<dyn Future<Output = Result<Vec<Bytes>, ServerError>> + Send>>;

/// Queues a copy of these f32 tensors to the host. What it gives waits for that, but not for later work.
pub(crate) fn start_download(tensors: Vec<Queued>) -> impl FnOnce() -> Result<Vec<Vec<f32>>, String> + Send {
    let stream = Stream::current(&tensors[0].device());
    let lens = Vec::from_iter(tensors.iter().map(|tensor| tensor.shape().num_elements()));
    let (sender, receiver) = mpsc::channel::<Copying>();
    enqueue("download", tensors, [], move |stream, inputs| {
        let describe = |(input, len): (Handle, usize)| {
            CopyDescriptor::new(input.binding(), [len].into(), [1].into(), size_of::<f32>())
        };
        let copying = stream.client.read_tensor_async(inputs.into_iter().zip(lens).map(describe).collect());
        // Its host memory may not be used again while the GPU is writing it, so an abandoned copy is waited for.
        if let Err(mpsc::SendError(abandoned)) = sender.send(Box::pin(copying)) {
            drop(block_on(abandoned));
        }
        Vec::new()
    });
    let pending = Pending { stream, receiver };
    move || pending.wait()
}

struct Pending {
    stream: &'static Stream,
    receiver: mpsc::Receiver<Copying>,
}

impl Pending {
    fn wait(self) -> Result<Vec<Vec<f32>>, String> {
        let copying = self.receiver.try_recv().or_else(|_| {
            hand_over(self.stream);
            self.receiver.try_recv()
        });
        let copying = copying.map_err(|_| "an earlier operation did not finish")?;
        let copies = block_on(copying).map_err(|error| error.to_string())?;
        Ok(copies.iter().map(|bytes| bytemuck::pod_collect_to_vec(bytes)).collect())
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        drop(self.receiver.try_recv().map(block_on));
    }
}
