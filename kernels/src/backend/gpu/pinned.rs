//! Host memory that a GPU reads by itself.
//!
//! CubeCL would copy any other bytes into such memory, on the thread that launches kernels.

use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError};

use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};
use cubecl::client::Client;

use crate::cpu::tasks;

/// What one thread copies at a time.
const PIECE: usize = 256 << 10;

/// Copying a byte that is in no cache takes as long as this many multiply-adds.
const BYTE_COST: usize = 4;

/// Where a stream's buffers come from.
pub(super) struct PinnedPool {
    client: Client,
    /// Those that the GPU has finished reading.
    spares: Mutex<Vec<Bytes>>,
}

impl PinnedPool {
    pub(super) fn new(client: Client) -> Self {
        Self { client, spares: Mutex::default() }
    }

    fn spares(&self) -> MutexGuard<'_, Vec<Bytes>> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn allocate(&self, capacity: usize) -> Bytes {
        let mut buffer = Bytes::from_elems(vec![0u8; capacity.next_power_of_two()]);
        self.client.staging([&mut buffer].into_iter(), false);
        buffer
    }
}

/// A buffer that grows. Once dropped, it is one of its pool's spares.
pub(super) struct Pinned {
    pool: &'static PinnedPool,
    buffer: Bytes,
    len: usize,
}

impl Pinned {
    pub(super) fn new(pool: &'static PinnedPool, capacity: usize) -> Self {
        let spare = pool.spares().pop().filter(|spare| spare.len() >= capacity);
        Self { pool, buffer: spare.unwrap_or_else(|| pool.allocate(capacity)), len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Adds `bytes`, and then any others up to a multiple of `alignment`.
    pub(super) fn extend(&mut self, bytes: &[u8], alignment: usize) {
        let start = self.len;
        self.len = (start + bytes.len()).next_multiple_of(alignment);
        if self.len > self.buffer.len() {
            let outgrown = std::mem::replace(&mut self.buffer, self.pool.allocate(self.len));
            self.buffer[..start].copy_from_slice(&outgrown[..start]);
        }
        let pieces = self.buffer[start..start + bytes.len()].chunks_mut(PIECE).zip(bytes.chunks(PIECE));
        tasks::run(bytes.len() * BYTE_COST, pieces, |(target, source)| target.copy_from_slice(source));
    }

    /// For a write, after which CubeCL keeps them until the GPU has read them.
    pub(super) fn into_bytes(self) -> Bytes {
        let len = self.len;
        // SAFETY: the buffer is at least that long, and all of it is initialised.
        unsafe { Bytes::from_controller(Box::new(self), len) }
    }
}

impl AllocationController for Pinned {
    fn alloc_align(&self) -> usize {
        self.buffer.align()
    }

    fn property(&self) -> AllocationProperty {
        self.buffer.property()
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: both have one layout.
        Ok(unsafe { std::slice::from_raw_parts(self.buffer.as_ptr().cast(), self.len) })
    }

    unsafe fn memory_mut(&mut self, _: AccessPolicy) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        // SAFETY: both have one layout, and the caller promises to write only initialised bytes.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.buffer.as_mut_ptr().cast(), self.len) })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.pool.spares().push(std::mem::replace(&mut self.buffer, Bytes::from_elems(Vec::<u8>::new())));
    }
}
