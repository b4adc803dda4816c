//! A stream of a GPU, as CubeCL runs it. All work is on one, but for acting that overlaps learning.

use std::sync::atomic::AtomicUsize;
use std::sync::{Mutex, PoisonError, RwLock};

use burn::backend::fusion::custom::StreamId;
use burn_cubecl::CubeDevice;
use burn_std::Bytes;
use cubecl::client::Client;
use cubecl::ir::attributes::BufferIOAttr;
use cubecl::ir::metadata::Info;
use cubecl::ir::{ElemType, UIntKind};
use cubecl::prelude::{
    AddressType, CubeCount, CubeDim, ExecutionMode, KernelDefinition, KernelId, KernelMetadata, KernelSettings, Scope,
};
use cubecl::server::{Handle, KernelArguments, MetadataBindingInfo};
use cubecl::{CubeKernel, MemoryAllocationMode, PrecompiledSource};

use super::pinned::PinnedPool;
use crate::cuda::kernel::{COUNTER_BYTES, Gpu, Kernel, SCRATCH_BYTES, THREADS};

/// With this variable set, each tensor is an allocation of its own, so that a memory checker knows its bounds.
const UNPOOLED: &str = "RLBURN_CUDA_UNPOOLED";

/// Every thread's usual stream is number 0.
const ACTING: StreamId = StreamId { value: 1 };

/// A capture takes it alone: meanwhile, CUDA allows no wait and no allocation on any stream.
pub(super) static CAPTURE_LOCK: RwLock<()> = RwLock::new(());

/// Has the GPU run what `work` queues beside the work of other threads, and not after it.
pub(crate) fn on_acting_stream<T>(device: &CubeDevice, work: impl FnOnce() -> T) -> T {
    let _no_capture = CAPTURE_LOCK.read().unwrap_or_else(PoisonError::into_inner);
    ACTING.executes(|| {
        Stream::current(device);
        work()
    })
}

/// What we keep for each stream.
pub(crate) struct Stream {
    id: StreamId,
    pub(super) device: CubeDevice,
    pub(super) client: Client,
    scratch: Handle,
    /// The memory of the latest batch that was uploaded in one piece.
    pub(super) batch: Mutex<Option<Handle>>,
    pub(super) pinned: PinnedPool,
    /// How many of its graphs are alive.
    pub(super) graphs: AtomicUsize,
}

impl Stream {
    /// The one that this thread's work on `device` goes to.
    pub(super) fn current(device: &CubeDevice) -> &'static Self {
        static ALL: Mutex<Vec<&Stream>> = Mutex::new(Vec::new());
        let id = StreamId::current();
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(stream) = all.iter().find(|stream| stream.id == id && stream.device == *device) {
            return stream;
        }
        let client = device.client();
        if std::env::var_os(UNPOOLED).is_some() {
            // SAFETY: the mode is this stream's alone, and is meant to last. It gives memory back, and so leaks none.
            unsafe { client.allocation_mode(MemoryAllocationMode::Dedicated) };
        }
        let scratch = client.empty(SCRATCH_BYTES);
        client.write(&scratch, Bytes::from_bytes_vec(vec![0; COUNTER_BYTES]));
        let pinned = PinnedPool::new(client.clone());
        let (batch, graphs) = Default::default();
        let stream = Box::leak(Box::new(Self { id, device: device.clone(), client, scratch, batch, pinned, graphs }));
        all.push(stream);
        stream
    }
}

impl Gpu for Stream {
    type Buffer = Handle;

    fn floats(&self, len: usize) -> Handle {
        self.client.empty(len.max(1) * size_of::<f32>())
    }

    fn scratch(&self) -> Handle {
        self.scratch.clone()
    }

    fn launch(&self, kernel: Kernel, blocks: usize, reads: &[&Handle], writes: &[&Handle], words: &[u32]) {
        let mut data = vec![0; words.len().div_ceil(2)];
        bytemuck::cast_slice_mut(&mut data)[..words.len()].copy_from_slice(words);
        let info = MetadataBindingInfo { dynamic_metadata_offset: data.len(), data };
        let mut arguments = KernelArguments::new().with_info(info);
        // Some of those that are written are read too. But CubeCL skips a launch that reads what a failed one should
        // have written, so the scratch would carry one failure into every later launch.
        for (buffers, access) in [(reads, BufferIOAttr::ReadOnly), (writes, BufferIOAttr::WriteOnly)] {
            for &buffer in buffers {
                arguments = arguments.with_buffer_io(buffer.clone().binding(), access);
            }
        }
        let blocks = u32::try_from(blocks).expect("a launch has fewer than 2³² blocks");
        self.client.launch(Box::new(kernel), CubeCount::Static(blocks, 1, 1), arguments);
    }
}

impl KernelMetadata for Kernel {
    fn id(&self) -> KernelId {
        let sizes: Vec<usize> = self.constants.iter().map(|&(_, size)| size).collect();
        KernelId::new::<Self>().info((self.entry, sizes)).cube_dim(CubeDim::new_1d(THREADS as u32).0)
    }

    fn address_type(&self) -> ElemType {
        UIntKind::U32.into()
    }
}

impl CubeKernel for Kernel {
    /// Empty, since the source takes its place.
    fn define(&self) -> KernelDefinition {
        let settings = KernelSettings::new(CubeDim::new_1d(THREADS as u32).0, ExecutionMode::Checked, AddressType::U32);
        KernelDefinition { body: Scope::root(settings.clone()), settings, info: Info::default() }
    }

    fn source(&self) -> Option<PrecompiledSource> {
        Some(PrecompiledSource { source: self.text(), entrypoint_name: self.entry.into(), lang: "cuda" })
    }
}
