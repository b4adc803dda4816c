//! Work that is repeated on the same tensors, as one launch of a CUDA graph.

#[cfg(not(feature = "cuda"))]
use without_cuda::{Captured, Footprint};

#[cfg(feature = "cuda")]
use crate::backend::gpu::graph::{Captured, Footprint};
use crate::burn::tensor::Device;
use crate::{AnyTensor, DeviceError, Download};

/// A graph reads and writes the memory that it was captured with, whoever holds that by then. So before each
/// repetition, this looks at where the tensors lie, and it keeps a graph only while they stay there.
#[derive(Default)]
pub struct Graph {
    captured: Option<Captured>,
    latest: Option<Footprint>,
}

/// How the next repetition is to be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repetition {
    /// Without a graph: the tensors have moved, or are shared, or are not on a GPU.
    Eager,
    /// By [`Graph::capture`], and then as `Replay`.
    Capture,
    /// By [`Graph::replay`].
    Replay,
}

impl Graph {
    /// Is shown every tensor that the work will change in place, and every other that it will read.
    pub fn plan(&mut self, changed: &[&AnyTensor], read: &[AnyTensor]) -> Repetition {
        let earlier = std::mem::replace(&mut self.latest, Footprint::of(changed, read));
        if earlier.is_none() || earlier != self.latest {
            self.captured = None;
            return Repetition::Eager;
        }
        if self.captured.is_some() { Repetition::Replay } else { Repetition::Capture }
    }

    /// Records `work`, which makes outputs from a tensor of arguments. It is first run several times with the arguments
    /// `idle`, with which it must change nothing. It must not wait for the device.
    pub fn capture(
        &mut self,
        device: &Device,
        idle: &[f32],
        mut work: impl FnMut(&AnyTensor) -> Vec<AnyTensor>,
    ) -> Result<(), DeviceError> {
        let captured = Captured::new(device, idle, &mut work);
        self.captured = Some(captured.ok_or_else(|| DeviceError("CUDA could not capture a graph".into()))?);
        Ok(())
    }

    /// Repeats the work with these arguments, and starts to download its outputs. The latest plan must be
    /// [`Repetition::Replay`].
    pub fn replay(&mut self, arguments: &[f32]) -> Vec<Download> {
        Download::start(self.captured.as_mut().expect("a graph is replayed only by plan").replay(arguments))
    }
}

#[cfg(not(feature = "cuda"))]
mod without_cuda {
    use super::{AnyTensor, Device};

    #[derive(PartialEq)]
    pub(super) enum Footprint {}

    impl Footprint {
        pub(super) fn of(_: &[&AnyTensor], _: &[AnyTensor]) -> Option<Self> {
            None
        }
    }

    pub(super) enum Captured {}

    impl Captured {
        pub(super) fn new<W>(_: &Device, _: &[f32], _: W) -> Option<Self> {
            None
        }

        pub(super) fn replay(&mut self, _: &[f32]) -> &[AnyTensor] {
            match *self {}
        }
    }
}
