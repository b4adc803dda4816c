//! How a matrix product is cut up among blocks.

use super::kernel::{SCRATCH_BLOCKS, word};

/// As in `product.cu`.
const TILE_DEPTH: usize = 16;

/// The longest and the shortest side of a tile.
pub(super) const MAX_SIDE: usize = 64;
const MIN_SIDE: usize = 16;

/// A sum is not cut into parts shorter than this.
const MIN_SPAN: usize = 48;

/// The `Cut` of `product.cu`, and the size of its tiles.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    /// The rows and the columns of the result, and the terms of each sum.
    sizes: [usize; 3],
    pub(super) tile_rows: usize,
    pub(super) tile_columns: usize,
    tiles: usize,
    parts: usize,
    span: usize,
}

impl Cut {
    pub(super) fn new(sizes: [usize; 3]) -> Self {
        Self::with_tile_columns(sizes, side(sizes[1]))
    }

    pub(super) fn with_tile_columns(sizes @ [rows, columns, depth]: [usize; 3], tile_columns: usize) -> Self {
        let tile_rows = side(rows);
        let tiles = rows.div_ceil(tile_rows) * columns.div_ceil(tile_columns);
        let wanted_parts = (SCRATCH_BLOCKS / tiles.max(1)).min(depth / MIN_SPAN).max(1);
        let span = depth.max(1).div_ceil(wanted_parts).next_multiple_of(TILE_DEPTH);
        Self { sizes, tile_rows, tile_columns, tiles, parts: depth.max(1).div_ceil(span), span }
    }

    /// Leaves the product out, unless it `is_wanted`.
    pub(super) fn only_if(self, is_wanted: bool) -> Self {
        Self { tiles: if is_wanted { self.tiles } else { 0 }, ..self }
    }

    pub(super) fn blocks(self) -> usize {
        self.tiles * self.parts
    }

    pub(super) fn constants(self) -> [(&'static str, usize); 2] {
        [("TILE_ROWS", self.tile_rows), ("TILE_COLUMNS", self.tile_columns)]
    }

    pub(super) fn words(self) -> [u32; 6] {
        let [rows, columns, depth] = self.sizes;
        [rows, columns, depth, self.tiles, self.parts, self.span].map(word)
    }
}

fn side(len: usize) -> usize {
    len.next_power_of_two().clamp(MIN_SIDE, MAX_SIDE)
}
