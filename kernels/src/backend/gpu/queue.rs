//! Putting our work into burn's queue of operations.

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use burn::backend::fusion::custom::{CustomOpIr, HandleContainer, OperationFn, OperationIr, StreamId, TensorIr};
use burn::backend::fusion::{FusionBackend, FusionHandle, get_client};
use burn::backend::tensor::FloatTensor;
use burn::backend::{
    BackendTensor, DispatchAutodiffContext, DispatchDevice, DispatchTensor, DispatchTensorKind, TensorMetadata,
};
use burn::tensor::{DType, Device, Int, Shape, Tensor};
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{Cube, CubeBackend, CubeDevice};
use cubecl::server::Handle;

use super::stream::Stream;

/// A tensor on a GPU, whose values may still be waiting in the queue.
pub(crate) type Queued = FloatTensor<Cube>;

/// The memory of each tensor, as the queue's thread keeps it.
pub(super) type Handles = HandleContainer<FusionHandle<<CubeBackend as FusionBackend>::FusionRuntime>>;

/// CubeCL's device, if this is an NVIDIA GPU.
pub(crate) fn gpu_of(device: &Device) -> Option<CubeDevice> {
    match device.clone().without_autodiff().as_dispatch() {
        DispatchDevice::Cube(gpu @ CubeDevice::Cuda(_)) => Some(gpu.clone()),
        _ => None,
    }
}

/// The inside of a tensor that has no gradient, if it is on an NVIDIA GPU.
pub(crate) fn queued(tensor: &DispatchTensor) -> Option<&Queued> {
    match &tensor.kind {
        DispatchTensorKind::Cube(BackendTensor::Float(inner) | BackendTensor::Int(inner)) => {
            matches!(inner.device(), CubeDevice::Cuda(_)).then_some(inner)
        }
        _ => None,
    }
}

/// The tensor of which this is the inside.
pub(crate) fn integers(inside: Queued) -> Tensor<1, Int> {
    let kind = DispatchTensorKind::Cube(BackendTensor::Int(inside));
    Tensor::from_dispatch(DispatchTensor { kind, autodiff: DispatchAutodiffContext::Disabled })
}

/// Queues `work`, which is given the memory of the inputs, and gives that of f32 outputs of these shapes. All are in
/// row-major order. An input that nothing else holds has a handle that [`Handle::can_mut`].
pub(super) fn enqueue(
    name: &'static str,
    inputs: Vec<Queued>,
    shapes: impl IntoIterator<Item = Shape>,
    work: impl FnOnce(&'static Stream, Vec<Handle>) -> Vec<Handle> + Send + 'static,
) -> Vec<Queued> {
    let stream = Stream::current(&inputs[0].device());
    let outputs = shapes.into_iter().map(|shape| (shape, DType::F32));
    register(stream, name, inputs, outputs, move |handles, inputs, outputs| {
        let resolve = |input: &TensorIr| match input.dtype {
            DType::F32 => handles.get_float_tensor::<CubeBackend>(input),
            _ => handles.get_int_tensor::<CubeBackend>(input),
        };
        let inputs = inputs.iter().map(resolve).map(|input| into_contiguous(input).handle).collect();
        for (output, memory) in outputs.iter().zip(work(stream, inputs)) {
            give_memory(stream, handles, output, memory);
        }
    })
}

/// Queues `work`, which is given the descriptions of the inputs and of the outputs, and gives the outputs.
pub(super) fn register(
    stream: &Stream,
    name: &'static str,
    inputs: Vec<Queued>,
    outputs: impl IntoIterator<Item = (Shape, DType)>,
    work: impl FnOnce(&mut Handles, &[TensorIr], &[TensorIr]) + Send + 'static,
) -> Vec<Queued> {
    let client = get_client::<CubeBackend>(&stream.device);
    let inputs = Vec::from_iter(inputs.into_iter().map(Queued::into_ir));
    let describe = |(shape, dtype)| TensorIr::uninit(client.create_empty_handle(), shape, dtype);
    let outputs = Vec::from_iter(outputs.into_iter().map(describe));
    let description = OperationIr::Custom(CustomOpIr::new(name, &inputs, &outputs));
    let work = Mutex::new(Some(work));
    let operation = OperationFn(move |handles: &mut Handles| {
        let work = work.lock().ok().and_then(|mut work| work.take()).expect("burn executes an operation once");
        work(handles, &inputs, &outputs);
        Ok(())
    });
    client.register(StreamId::current(), description, operation)
}

/// Has `tensor` lie in `memory`, in row-major order.
pub(super) fn give_memory(stream: &Stream, handles: &mut Handles, tensor: &TensorIr, memory: Handle) {
    let TensorIr { id, shape, dtype, .. } = tensor;
    let placed =
        CubeTensor::new_contiguous(stream.client.clone(), stream.device.clone(), shape.clone(), memory, *dtype);
    match dtype {
        DType::F32 => handles.register_float_tensor::<CubeBackend>(id, placed),
        _ => handles.register_int_tensor::<CubeBackend>(id, placed),
    }
}

/// Has the queue's thread start on what is queued, rather than wait for 32 operations.
///
/// Only a graph leaves that thread idle. Without one it is the slower of the two, and this would wait for it.
pub(super) fn wake_queue(stream: &Stream) {
    if stream.graphs.load(Ordering::Relaxed) > 0 {
        get_client::<CubeBackend>(&stream.device).flush_queue();
    }
}

/// Waits until all that was queued has been handed to the driver. That does not wait for the GPU.
pub(super) fn hand_over(stream: &Stream) {
    get_client::<CubeBackend>(&stream.device).sync(|| ());
}

/// The items of a list whose length is known.
pub(super) fn each<T, const N: usize>(items: impl IntoIterator<Item = T>) -> [T; N] {
    let mut items = items.into_iter();
    std::array::from_fn(|_| items.next().expect("an operation has the operands that it was queued with"))
}
