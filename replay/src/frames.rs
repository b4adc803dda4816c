//! One environment's observations, with each frame of a stack stored once.

use std::collections::VecDeque;
use std::ops::Range;

use rlburn_core::{Error, Result, StateReader, StateWriter, Stateful};
use serde::{Deserialize, Serialize};

use crate::layout::Stack;
use crate::restoring::{MAX_COUNT, require};

/// Memory is taken and given back in pages of about this many bytes, before compression.
const PAGE_BYTES: usize = 1 << 16;

/// Frames, numbered as they came. An observation is a run of frames, and is known by the number of its first.
///
/// Which frames two observations share is found by comparing them, so what is read back is always what was pushed,
/// however an environment fills its stack at the start of an episode.
pub(crate) struct FrameLog {
    frame_bytes: usize,
    frames_per_page: u64,
    compressed: bool,
    pages: VecDeque<Page>,
    /// Pages dropped from the front.
    dropped_pages: u64,
    /// Frames ever pushed.
    len: u64,
    /// The last observation pushed.
    newest: Vec<u8>,
}

struct Page {
    bytes: Vec<u8>,
    /// Where each frame ends, if frames are compressed.
    ends: Vec<u32>,
}

impl FrameLog {
    pub(crate) fn new(stack: Stack, compressed: bool) -> Self {
        let frame_bytes = stack.bytes / stack.frames;
        Self {
            frame_bytes,
            frames_per_page: (PAGE_BYTES / frame_bytes).max(1) as u64,
            compressed,
            pages: VecDeque::new(),
            dropped_pages: 0,
            len: 0,
            newest: vec![0; stack.bytes],
        }
    }

    /// Stores the frames of `observation` that are new, and gives its number.
    pub(crate) fn push(&mut self, observation: &[u8]) -> Result<u64> {
        let older = observation.len() - self.frame_bytes;
        let known = match self.len {
            0 => 0,
            _ if observation == self.newest => observation.len(),
            _ if observation[..older] == self.newest[self.frame_bytes..] => older,
            _ => 0,
        };
        if known < observation.len() {
            observation[known..].chunks_exact(self.frame_bytes).try_for_each(|frame| self.push_frame(frame))?;
            self.newest.copy_from_slice(observation);
        }
        Ok(self.len - (observation.len() / self.frame_bytes) as u64)
    }

    fn push_frame(&mut self, frame: &[u8]) -> Result<()> {
        if self.len.is_multiple_of(self.frames_per_page) {
            let bytes = Vec::with_capacity(self.frames_per_page as usize * self.frame_bytes);
            self.pages.push_back(Page { bytes, ends: Vec::new() });
        }
        self.len += 1;
        let newest = self.pages.len() - 1;
        let page = &mut self.pages[newest];
        if !self.compressed {
            page.bytes.extend_from_slice(frame);
            return Ok(());
        }
        let start = page.bytes.len();
        page.bytes.resize(start + lz4_flex::block::get_maximum_output_size(frame.len()), 0);
        let size = lz4_flex::compress_into(frame, &mut page.bytes[start..]).map_err(damaged)?;
        page.bytes.truncate(start + size);
        page.ends.push(page.bytes.len() as u32);
        if self.len.is_multiple_of(self.frames_per_page) {
            // A copy, because shrinking in place would leave a hole that is too small for the next page.
            page.bytes = page.bytes.to_vec();
        }
        Ok(())
    }

    /// The numbers of the observations whose frames are all held.
    pub(crate) fn held(&self) -> Range<u64> {
        let stack = (self.newest.len() / self.frame_bytes) as u64;
        self.dropped_pages * self.frames_per_page..(self.len + 1).saturating_sub(stack)
    }

    /// Lets go of the frames before number `first`.
    pub(crate) fn drop_before(&mut self, first: u64) {
        while self.dropped_pages < first / self.frames_per_page {
            self.pages.pop_front();
            self.dropped_pages += 1;
        }
    }

    /// Writes observations, each given with its number, in rising order. Frames that they share are unpacked once.
    pub(crate) fn read_each<'a>(&self, observations: impl IntoIterator<Item = (u64, &'a mut [u8])>) -> Result<()> {
        let mut earlier: (u64, &[u8]) = (0, &[]);
        for (number, observation) in observations {
            let shared = earlier.1.get((number - earlier.0) as usize * self.frame_bytes..).unwrap_or_default();
            let (copied, rest) = observation.split_at_mut(shared.len());
            copied.copy_from_slice(shared);
            self.read(number + (shared.len() / self.frame_bytes) as u64, rest)?;
            earlier = (number, observation);
        }
        Ok(())
    }

    /// [`read_each`](Self::read_each) of two observations, which is quicker where each is one frame.
    pub(crate) fn read_pair(&self, first: (u64, &mut [u8]), second: (u64, &mut [u8])) -> Result<()> {
        if self.frame_bytes < self.newest.len() {
            return self.read_each([first, second]);
        }
        self.read_frame(first.0, first.1)?;
        self.read_frame(second.0, second.1)
    }

    /// Fills `frames`, from number `first` on.
    fn read(&self, first: u64, frames: &mut [u8]) -> Result<()> {
        let frames = frames.chunks_exact_mut(self.frame_bytes);
        (first..).zip(frames).try_for_each(|(number, frame)| self.read_frame(number, frame))
    }

    #[inline]
    fn read_frame(&self, number: u64, frame: &mut [u8]) -> Result<()> {
        let page = &self.pages[(number / self.frames_per_page - self.dropped_pages) as usize];
        let index = (number % self.frames_per_page) as usize;
        if self.compressed {
            let start = index.checked_sub(1).map_or(0, |before| page.ends[before]);
            let packed = &page.bytes[start as usize..page.ends[index] as usize];
            lz4_flex::decompress_into(packed, frame).map_err(damaged)?;
        } else {
            frame.copy_from_slice(&page.bytes[index * self.frame_bytes..][..self.frame_bytes]);
        }
        Ok(())
    }

    /// The memory that a frame will take. If frames are compressed, it is the mean of the newest frames of some
    /// `typical` observations.
    pub(crate) fn bytes_per_frame(&self, typical: &[u8]) -> usize {
        let stacks = typical.chunks_exact(self.newest.len());
        if !self.compressed || stacks.len() == 0 {
            return self.frame_bytes;
        }
        let count = stacks.len();
        let sizes = stacks.map(|stack| lz4_flex::compress(&stack[stack.len() - self.frame_bytes..]).len());
        sizes.sum::<usize>() / count + size_of::<u32>() + size_of::<Page>() / self.frames_per_page as usize
    }

    /// The memory that the frames take.
    pub(crate) fn bytes(&self) -> usize {
        let page_bytes = |page: &Page| size_of::<Page>() + page.bytes.capacity() + 4 * page.ends.capacity();
        self.pages.iter().map(page_bytes).sum()
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("a compressed frame in replay is damaged: {cause}"))
}

#[derive(Serialize, Deserialize)]
struct FrameLogV1 {
    dropped_pages: u64,
    len: u64,
}

impl Stateful for FrameLog {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&(self.frame_bytes, self.frames_per_page, self.compressed))?;
        state.value(&FrameLogV1 { dropped_pages: self.dropped_pages, len: self.len })?;
        state.bytes(&self.newest)?;
        self.pages.iter().try_for_each(|page| state.bytes(&page.bytes).and_then(|()| state.value(&page.ends)))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.expect("the layout of frames", &(self.frame_bytes, self.frames_per_page, self.compressed))?;
        FrameLogV1 { dropped_pages: self.dropped_pages, len: self.len } = state.value()?;
        require(self.len < MAX_COUNT && self.dropped_pages <= self.len / self.frames_per_page, "counts of frames")?;
        require(self.len == 0 || !self.held().is_empty(), "counts of frames")?;
        state.bytes_into(&mut self.newest)?;
        self.pages.clear();
        for number in self.dropped_pages..self.len.div_ceil(self.frames_per_page) {
            // The copy has no spare capacity.
            let page = Page { bytes: state.bytes()?.to_vec(), ends: state.value()? };
            let frames = (self.len - number * self.frames_per_page).min(self.frames_per_page) as usize;
            let (ends, bytes) = match self.compressed {
                true => (frames, page.ends.last().map_or(0, |&end| end as usize)),
                false => (0, frames * self.frame_bytes),
            };
            require(page.ends.len() == ends && page.ends.is_sorted() && page.bytes.len() == bytes, "frames and pages")?;
            self.pages.push_back(page);
        }
        Ok(())
    }
}
