//! Aligned memory that is used again.
//!
//! Every update needs the same sizes. Fresh memory would cost page faults, and would not be in the cache.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

/// Bytes in a cache line, and in the widest vector.
pub(crate) const ALIGNMENT: usize = 64;
const SLACK: usize = ALIGNMENT / size_of::<f32>() - 1;

/// What one thread keeps at most. Beyond that, what it has not used for longest is freed.
const MAX_SPARES: usize = 256;
const MAX_SPARE_FLOATS: usize = 1 << 26;

thread_local! {
    static SPARES: RefCell<Spares> = const { RefCell::new(Spares { vectors: VecDeque::new(), floats: 0 }) };
}

struct Spares {
    /// The last used at the back.
    vectors: VecDeque<Vec<f32>>,
    /// The sum of their lengths.
    floats: usize,
}

impl Spares {
    fn take(&mut self, len: usize) -> Option<Vec<f32>> {
        let index = self.vectors.iter().rposition(|spare| spare.len() == len)?;
        self.floats -= len;
        self.vectors.remove(index)
    }

    fn keep(&mut self, vector: Vec<f32>) {
        self.floats += vector.len();
        self.vectors.push_back(vector);
        while self.vectors.len() > MAX_SPARES || self.floats > MAX_SPARE_FLOATS {
            self.floats -= self.vectors.pop_front().map_or(0, |oldest| oldest.len());
        }
    }
}

/// Floats that start on a cache line.
#[derive(Debug)]
pub(crate) struct Buffer {
    memory: Vec<f32>,
}

impl Buffer {
    /// `len` floats, with whatever values their last user left.
    pub(crate) fn any(len: usize) -> Self {
        let spare = SPARES.with_borrow_mut(|spares| spares.take(len + SLACK));
        Self { memory: spare.unwrap_or_else(|| vec![0.0; len + SLACK]) }
    }

    pub(crate) fn zeros(len: usize) -> Self {
        let mut buffer = Self::any(len);
        buffer.fill(0.0);
        buffer
    }

    pub(crate) fn copy_of(values: &[f32]) -> Self {
        let mut buffer = Self::any(values.len());
        buffer.copy_from_slice(values);
        buffer
    }

    fn aligned(&self) -> std::ops::Range<usize> {
        let start = self.memory.as_ptr().align_offset(ALIGNMENT);
        start..start + self.memory.len() - SLACK
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.memory[self.aligned()]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        let aligned = self.aligned();
        &mut self.memory[aligned]
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Self::copy_of(self)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // This fails only while the thread is ending, and the memory is then simply freed.
        let _ = SPARES.try_with(|spares| spares.borrow_mut().keep(std::mem::take(&mut self.memory)));
    }
}
