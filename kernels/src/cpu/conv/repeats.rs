//! Finding the patches of a byte image that equal their left or upper neighbour.
//!
//! A game's screen is mostly flat background and straight walls, so most patches do. Their outputs are copies.

use super::Conv;
use crate::cpu::buffer::Buffer;
use crate::cpu::elementwise;

const DIFFERS_FROM_LEFT: u8 = 1;
const DIFFERS_FROM_ABOVE: u8 = 2;

#[derive(Default)]
pub(super) struct Repeats {
    /// The positions of the patches that repeat no neighbour, rising.
    pub(super) distinct: Vec<usize>,
    /// For each position, the index in `distinct` of an equal patch.
    equal_to: Vec<usize>,
    /// For each pixel, how the window that starts there differs from those one stride away.
    flags: Vec<u8>,
    spare: Vec<u8>,
}

impl Repeats {
    /// Looks through the planes of one image, or of several at once, unless that would not pay, and says whether it
    /// did.
    pub(super) fn find(&mut self, conv: &Conv, image: &[u8]) -> bool {
        if conv.padding > 0 || conv.output_size().contains(&1) || looks_like_noise(conv, image) {
            return false;
        }
        conv.simd.vectorize(
            #[inline(always)]
            || self.flag_windows(conv, image),
        );
        let [rows, columns] = conv.output_size();
        self.distinct.clear();
        self.equal_to.resize(rows * columns, 0);
        for row in 0..rows {
            for column in 0..columns {
                let (position, flags) =
                    (row * columns + column, self.flags[(row * conv.size[1] + column) * conv.stride]);
                self.equal_to[position] = if column > 0 && flags & DIFFERS_FROM_LEFT == 0 {
                    self.equal_to[position - 1]
                } else if row > 0 && flags & DIFFERS_FROM_ABOVE == 0 {
                    self.equal_to[position - columns]
                } else {
                    self.distinct.push(position);
                    self.distinct.len() - 1
                };
            }
        }
        true
    }

    /// Turns the outputs of the distinct patches, at the start of `output`, into those of all positions.
    pub(super) fn spread(&self, conv: &Conv, output: &mut [f32]) {
        let (mut buffer, len) = (Buffer::any(output.len()), self.distinct.len() * conv.outputs);
        let distinct = &mut buffer[..len];
        distinct.copy_from_slice(&output[..len]);
        conv.simd.vectorize(
            #[inline(always)]
            || {
                for (row, source) in output.chunks_exact_mut(conv.outputs).zip(&self.equal_to) {
                    elementwise::copy(&distinct[source * conv.outputs..], row);
                }
            },
        );
    }

    /// For each distinct patch, the sum of the rows of all positions that it stands for.
    pub(super) fn merge(&self, conv: &Conv, rows: &[f32]) -> Buffer {
        let mut buffer = Buffer::any(rows.len());
        let merged = &mut buffer[..self.distinct.len() * conv.outputs];
        merged.fill(0.0);
        conv.simd.vectorize(
            #[inline(always)]
            || {
                for (row, target) in rows.chunks_exact(conv.outputs).zip(&self.equal_to) {
                    elementwise::add(&mut merged[target * conv.outputs..][..conv.outputs], row);
                }
            },
        );
        buffer
    }

    /// Every pass runs over whole planes. What it mixes across the ends of rows lands where no patch starts, or in the
    /// first column's left flag, which is not read.
    #[inline(always)]
    fn flag_windows(&mut self, conv: &Conv, image: &[u8]) {
        let [height, width] = conv.size;
        self.flags.clear();
        self.flags.resize(height * width, 0);
        self.spare.resize(height * width, 0);
        for plane in image.chunks_exact(height * width) {
            for (shift, flag) in [(conv.stride, DIFFERS_FROM_LEFT), (conv.stride * width, DIFFERS_FROM_ABOVE)] {
                for (flags, (pixel, neighbour)) in self.flags[shift..].iter_mut().zip(plane[shift..].iter().zip(plane))
                {
                    *flags |= if pixel == neighbour { 0 } else { flag };
                }
            }
        }
        // Each pass up to doubles the window that a flag covers.
        for (side, step) in [(conv.kernel[0], width), (conv.kernel[1], 1)] {
            let mut covered = 1;
            while covered < side {
                let growth = covered.min(side - covered);
                for (joined, (near, far)) in
                    self.spare.iter_mut().zip(self.flags.iter().zip(&self.flags[growth * step..]))
                {
                    *joined = near | far;
                }
                std::mem::swap(&mut self.flags, &mut self.spare);
                covered += growth;
            }
        }
    }
}

/// Whether hardly any pixel in the middle row of the last plane equals the one a stride away.
fn looks_like_noise(conv: &Conv, image: &[u8]) -> bool {
    let [height, width] = conv.size;
    let row = &image[image.len() - height.div_ceil(2) * width..][..width];
    row.iter().zip(&row[conv.stride..]).filter(|(pixel, neighbour)| pixel == neighbour).count() * 8 < width
}
