//! Distinct observations, each held once.

use std::collections::HashMap;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_128;

#[derive(Debug)]
pub(super) struct Pool {
    compresses: bool,
    bytes: Vec<u8>,
    /// Where each observation lies in those.
    spans: Vec<Range<usize>>,
}

impl Pool {
    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    pub(super) fn read(&self, index: usize, observation: &mut [u8]) {
        let stored = &self.bytes[self.spans[index].clone()];
        match self.compresses {
            true => drop(lz4_flex::decompress_into(stored, observation).expect("the pool compressed these bytes")),
            false => observation.copy_from_slice(stored),
        }
    }
}

/// A pool that is being filled.
pub(super) struct Interner {
    pool: Pool,
    by_hash: HashMap<u128, usize>,
    /// A short hash of each observation.
    pub(super) digests: Vec<u64>,
}

impl Interner {
    pub(super) fn new(compresses: bool) -> Self {
        let pool = Pool { compresses, bytes: Vec::new(), spans: Vec::new() };
        Self { pool, by_hash: HashMap::new(), digests: Vec::new() }
    }

    /// The index of this observation, which is added if it is new.
    pub(super) fn index_of(&mut self, observation: &[u8]) -> usize {
        let (hash, Pool { compresses, bytes, spans }) = (xxh3_128(observation), &mut self.pool);
        *self.by_hash.entry(hash).or_insert_with(|| {
            let start = bytes.len();
            if *compresses {
                bytes.extend(lz4_flex::compress(observation))
            } else {
                bytes.extend(observation)
            }
            spans.push(start..bytes.len());
            self.digests.push(hash as u64);
            spans.len() - 1
        })
    }

    /// Numbers the observations in the order in which `uses` first names them, and rewrites those.
    pub(super) fn finish<'a>(self, uses: impl Iterator<Item = &'a mut usize>) -> Pool {
        let Self { pool, .. } = self;
        let (mut spans, mut renumbered) = (Vec::with_capacity(pool.len()), vec![None; pool.len()]);
        for index in uses {
            *index = *renumbered[*index].get_or_insert_with(|| {
                spans.push(pool.spans[*index].clone());
                spans.len() - 1
            });
        }
        Pool { spans, ..pool }
    }
}
