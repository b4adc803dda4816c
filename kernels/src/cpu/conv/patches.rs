//! Showing an image to the product as a matrix with one patch in each row.

use super::repeats::Repeats;
use super::{Conv, Images};
use crate::Scaling;
use crate::cpu::buffer::Buffer;
use crate::cpu::product::Gathered;

/// Where patches lie in a padded image of floats.
pub(super) struct Layout {
    /// The first value of each patch.
    pub(super) origins: Vec<usize>,
    /// Each value of a patch, from its origin, in the order of the weight's rows.
    taps: Vec<usize>,
}

impl Layout {
    pub(super) fn new(conv: &Conv, images: Images<'_>) -> Self {
        let ([height, width], [rows, columns]) = (conv.padded_size(), conv.output_size());
        let (pixel_step, channel_step) = match images {
            Images::Floats(_) => (conv.channels, 1),
            Images::Bytes(..) => (1, height * width),
        };
        let (mut origins, mut taps) = (Vec::with_capacity(conv.positions()), Vec::with_capacity(conv.patch_len()));
        for row in 0..rows {
            origins.extend((0..columns).map(|column| (row * width + column) * conv.stride * pixel_step));
        }
        for row in 0..conv.kernel[0] {
            for pixel in (0..conv.kernel[1]).map(|column| (row * width + column) * pixel_step) {
                taps.extend((0..conv.channels).map(|channel| pixel + channel * channel_step));
            }
        }
        Self { origins, taps }
    }
}

/// One task's way into the images.
pub(super) struct Reader<'a> {
    conv: &'a Conv,
    images: Images<'a>,
    layout: &'a Layout,
    /// The image as padded floats, unless it can be read where it lies. The padding is never written.
    padded: Buffer,
    repeats: Repeats,
    distinct_origins: Vec<usize>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(conv: &'a Conv, images: Images<'a>, layout: &'a Layout) -> Self {
        let padded = match images {
            _ if conv.padding > 0 => Buffer::zeros(conv.padded_len()),
            Images::Bytes(..) => Buffer::any(conv.padded_len()),
            Images::Floats(_) => Buffer::any(0),
        };
        Self { conv, images, layout, padded, repeats: Repeats::default(), distinct_origins: Vec::new() }
    }

    /// The patches of one image. If some repeat others, the matrix has only the distinct ones.
    pub(super) fn patches(&mut self, image: usize) -> (Gathered<'_>, Option<&Repeats>) {
        let (conv, Layout { origins, taps }) = (self.conv, self.layout);
        let within = image * conv.image_len()..(image + 1) * conv.image_len();
        match self.images {
            Images::Floats(floats) if conv.padding == 0 => {
                return (Gathered { values: &floats[within], rows: origins, depth: taps }, None);
            }
            Images::Floats(floats) => {
                for (row, start) in floats[within].chunks(conv.size[1] * conv.channels).zip(conv.padded_rows()) {
                    self.padded[start..][..row.len()].copy_from_slice(row);
                }
            }
            Images::Bytes(bytes, scaling) => {
                self.convert(&bytes[within.clone()], scaling);
                if self.repeats.find(conv, &bytes[within]) {
                    self.distinct_origins.clear();
                    self.distinct_origins.extend(self.repeats.distinct.iter().map(|&position| origins[position]));
                    let distinct = Gathered { values: &self.padded, rows: &self.distinct_origins, depth: taps };
                    return (distinct, Some(&self.repeats));
                }
            }
        }
        (Gathered { values: &self.padded, rows: origins, depth: taps }, None)
    }

    fn convert(&mut self, bytes: &[u8], Scaling { offset, scale }: Scaling) {
        let (conv, floats) = (self.conv, &mut self.padded[..]);
        let ([height, width], [padded_height, padded_width]) = (conv.size, conv.padded_size());
        // With no padding, the whole image is one run.
        let run_len = if conv.padding == 0 { bytes.len() } else { width };
        conv.simd.vectorize(
            #[inline(always)]
            move || {
                for (index, run) in bytes.chunks_exact(run_len).enumerate() {
                    let row = index / height * padded_height + index % height + conv.padding;
                    for (float, byte) in floats[row * padded_width + conv.padding..].iter_mut().zip(run) {
                        *float = (f32::from(*byte) - f32::from(offset)) * scale;
                    }
                }
            },
        );
    }
}
