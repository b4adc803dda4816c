//! Host memory that a GPU reads by itself.
//!
//! CubeCL would copy any other bytes into such memory, on the thread that launches kernels.

use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError};

use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

use super::stream::Stream;
use crate::cpu::tasks;

/// What one thread copies at a time.
const PIECE: usize = 256 << 10;

/// Copying a byte that is in no cache takes as long as this many multiply-adds.
const BYTE_COST: usize = 4;

/// The buffers of a stream that the GPU has finished reading.
#[derive(Default)]
pub(super) struct Spares(Mutex<Vec<Bytes>>);

impl Spares {
    fn lock(&self) -> MutexGuard<'_, Vec<Bytes>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A buffer that grows. Once dropped, it is one of its stream's [`Spares`].
pub(super) struct Pinned {
    stream: &'static Stream,
    buffer: Bytes,
    len: usize,
}

impl Pinned {
    pub(super) fn new(stream: &'static Stream, capacity: usize) -> Self {
        let spare = stream.spares.lock().pop().filter(|spare| spare.len() >= capacity);
        Self { stream, buffer: spare.unwrap_or_else(|| allocate(stream, capacity)), len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Adds `bytes`, and then any others up to a multiple of `alignment`.
    pub(super) fn extend(&mut self, bytes: &[u8], alignment: usize) {
        let start = self.len;
        self.len = (start + bytes.len()).next_multiple_of(alignment);
        if self.len > self.buffer.len() {
            let outgrown = std::mem::replace(&mut self.buffer, allocate(self.stream, self.len));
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

fn allocate(stream: &Stream, capacity: usize) -> Bytes {
    let mut buffer = Bytes::from_elems(vec![0u8; capacity.next_power_of_two()]);
    stream.client.staging([&mut buffer].into_iter(), false);
    buffer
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
        self.stream.spares.lock().push(std::mem::replace(&mut self.buffer, Bytes::from_elems(Vec::<u8>::new())));
    }
}
