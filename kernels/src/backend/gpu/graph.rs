//! A CUDA graph, and the memory that it depends on.

use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError, mpsc};

use burn::backend::TensorMetadata;
use burn::backend::fusion::custom::OperationIr;
use burn::backend::fusion::observer::{BlockOperations, FusionObservation, FusionObserver};
use burn::tensor::{Device, Graph, Shape, capture};
use burn_std::Bytes;

use super::queue::{Queued, enqueue, gpu_of, hand_over, queued, register};
use super::stream::{CAPTURE_LOCK, Stream};
use crate::AnyTensor;

/// Where some tensors lie.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Footprint(Vec<Place>);

#[derive(Clone, Debug, PartialEq)]
struct Place {
    /// No two allocations ever have the same.
    allocation: usize,
    offset: Option<u64>,
    shape: Shape,
    strides: Vec<usize>,
}

impl Footprint {
    /// There is none unless all are on a GPU, and those that are to be `changed` share their memory with nothing.
    pub(crate) fn of(changed: &[&AnyTensor], read: &[AnyTensor]) -> Option<Self> {
        if !changed.iter().all(|tensor| queued(&tensor.0).is_some_and(TensorMetadata::can_mut)) {
            return None;
        }
        let tensors: Vec<Queued> = changed.iter().copied().chain(read).map(AnyTensor::on_gpu).collect::<Option<_>>()?;
        let stream = Stream::current(&tensors.first()?.device());
        let changed = changed.len();
        let (sender, receiver) = mpsc::channel();
        register(stream, "footprint", tensors, [], move |handles, tensors, _| {
            let places = tensors.iter().enumerate().map(|(index, tensor)| {
                let own = handles.get_handle_ref(&tensor.id).filter(|own| index >= changed || own.handle.can_mut())?;
                Some(Place {
                    allocation: own.handle.memory.clone().binding().id().value,
                    offset: own.handle.offset_start,
                    shape: tensor.shape.clone(),
                    strides: own.strides.to_vec(),
                })
            });
            drop(sender.send(places.collect::<Option<_>>()));
        });
        hand_over(stream);
        receiver.try_recv().ok()?.map(Self)
    }
}

type Work<'a> = dyn FnMut(&AnyTensor) -> Vec<AnyTensor> + 'a;

/// burn's graph keeps the work that it captured, to run it again where there are no graphs. Ours never does that, and
/// so can capture work that borrows.
#[derive(Clone, Copy)]
struct Borrowed(*mut Work<'static>);

// SAFETY: `run` is called only on the thread that lent the work. On any other, this is only a number.
unsafe impl Send for Borrowed {}

impl Borrowed {
    /// # Safety
    ///
    /// The work must still be borrowed, by this thread.
    unsafe fn run(self, arguments: &AnyTensor) -> Vec<AnyTensor> {
        // SAFETY: the caller's promise.
        unsafe { (*self.0)(arguments) }
    }
}

/// Has CubeCL's thread catch up after each of burn's operations.
///
/// A recording may only use memory that the runs before it have left. That thread takes memory some time after it is
/// asked to, and by then finds more or less of it free. In step with it, every run needs the same.
struct InStep(&'static Stream);

impl FusionObserver for InStep {
    fn registered(&self, _: &OperationIr) {}

    fn block_starts(&self, _: BlockOperations<'_>) {}

    fn block_ran(&self) {
        // If that thread has failed, so will the capture.
        drop(self.0.client.exclusive(|| ()));
    }
}

/// Launches that were recorded once, and are made again as one.
pub(crate) struct Captured {
    stream: &'static Stream,
    graph: Graph<Vec<AnyTensor>, Box<dyn FnMut() -> Vec<AnyTensor> + Send>>,
    /// The numbers that differ from replay to replay.
    arguments: Queued,
}

impl Captured {
    /// Runs `work` several times with the arguments `idle`, and then records it. Gives nothing if CUDA refuses.
    pub(crate) fn new(device: &Device, idle: &[f32], work: &mut Work<'_>) -> Option<Self> {
        let arguments = AnyTensor::from_values(idle, &[idle.len()], device);
        // SAFETY: only the lifetime changes, and that of a raw pointer promises nothing.
        let work = Borrowed(unsafe { std::mem::transmute::<*mut Work<'_>, *mut Work<'static>>(work) });
        let shown = arguments.clone();
        // SAFETY: burn calls this on this thread, within `capture`. Later it does so only for a graph that is not in
        // hardware, and that is dropped here.
        let run: Box<dyn FnMut() -> _ + Send> = Box::new(move || unsafe { work.run(&shown) });
        let _alone = CAPTURE_LOCK.write().unwrap_or_else(PoisonError::into_inner);
        let stream = Stream::current(&gpu_of(device)?);
        let _in_step = FusionObservation::new(Arc::new(InStep(stream)));
        // Each tensor then has memory of its own size. Otherwise the graph would keep whole pages from the pool.
        let graph = device.memory_persistent_allocations(run, |run| capture(device, run));
        let arguments = arguments.on_gpu().filter(|_| graph.is_hardware())?;
        stream.graphs.fetch_add(1, Ordering::Relaxed);
        Some(Self { stream, graph, arguments })
    }

    /// Queues the launches, and gives the outputs, which the next replay will overwrite. Its tensors must still have
    /// the [`Footprint`] that they had when it was captured.
    pub(crate) fn replay(&mut self, arguments: &[f32]) -> &[AnyTensor] {
        assert_eq!(arguments.len(), self.arguments.shape().num_elements(), "a graph has one number of arguments");
        let bytes = Bytes::from_elems(arguments.to_vec());
        enqueue("arguments", vec![self.arguments.clone()], [], |stream, inputs| {
            stream.client.write(&inputs[0], bytes);
            Vec::new()
        });
        // SAFETY: with that footprint its tensors are alive, and nothing else holds those that it changes. The graph
        // itself keeps the rest of its memory. All of this is on one stream.
        unsafe { self.graph.replay() }
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        self.stream.graphs.fetch_sub(1, Ordering::Relaxed);
    }
}
