//! Showing an image to the product as a matrix with one patch in each row.

use std::ops::Range;

use super::repeats::Repeats;
use super::{Conv, Images};
use crate::Scaling;
use crate::cpu::buffer::Buffer;
use crate::cpu::pairs;
use crate::cpu::product::Gathered;

/// Which two values share a word in bf16. They must follow each other in the product's depth.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pairing {
    /// For the output, which sums over a patch.
    Channels,
    /// For the weight's gradient, which sums over all patches of all images.
    Images,
}

/// Where patches lie in a padded image of floats, or of pairs of bf16.
pub(super) struct Layout {
    /// The first value of each patch.
    pub(super) origins: Vec<usize>,
    /// Each value of a patch, from its origin, in the order of the weight's rows.
    taps: Vec<usize>,
    pairing: Option<Pairing>,
}

impl Layout {
    pub(super) fn new(conv: &Conv, images: Images<'_>, pairing: Pairing) -> Self {
        let pairing = conv.bf16.then_some(pairing);
        let channels = if pairing == Some(Pairing::Channels) { conv.channels.div_ceil(2) } else { conv.channels };
        let ([height, width], [rows, columns]) = (conv.padded_size(), conv.output_size());
        let (pixel_step, channel_step) = match images {
            Images::Floats(_) => (channels, 1),
            Images::Bytes(..) => (1, height * width),
        };
        let (mut origins, mut taps) = (Vec::with_capacity(conv.positions()), Vec::with_capacity(conv.patch_len()));
        for row in 0..rows {
            origins.extend((0..columns).map(|column| (row * width + column) * conv.stride * pixel_step));
        }
        for row in 0..conv.kernel[0] {
            for pixel in (0..conv.kernel[1]).map(|column| (row * width + column) * pixel_step) {
                taps.extend((0..channels).map(|channel| pixel + channel * channel_step));
            }
        }
        Self { origins, taps, pairing }
    }
}

/// One task's way into the images.
pub(super) struct Reader<'a> {
    conv: &'a Conv,
    images: Images<'a>,
    layout: &'a Layout,
    /// The images as padded floats, unless they can be read where they lie. The padding is never written.
    padded: Buffer,
    /// The patches as pairs of bf16.
    words: Option<Buffer>,
    repeats: Repeats,
    distinct_origins: Vec<usize>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(conv: &'a Conv, images: Images<'a>, layout: &'a Layout) -> Self {
        let len = conv.padded_len() * if layout.pairing == Some(Pairing::Images) { 2 } else { 1 };
        let padded = match images {
            _ if conv.padding > 0 => Buffer::zeros(len),
            Images::Bytes(..) => Buffer::any(len),
            Images::Floats(_) => Buffer::any(0),
        };
        Self { conv, images, layout, padded, words: None, repeats: Repeats::default(), distinct_origins: Vec::new() }
    }

    /// The patches of one image, or of two that are paired. If some repeat others, the matrix has only the distinct
    /// ones.
    pub(super) fn patches(&mut self, images: Range<usize>) -> (Gathered<'_>, Option<&Repeats>) {
        let (conv, Layout { origins, taps, pairing }) = (self.conv, self.layout);
        let within = images.start * conv.image_len()..images.end * conv.image_len();
        let (floats, has_repeats) = match self.images {
            Images::Floats(floats) if conv.padding == 0 => (&floats[within], false),
            Images::Floats(floats) => {
                self.pad(&floats[within]);
                (&self.padded[..images.len() * conv.padded_len()], false)
            }
            Images::Bytes(bytes, scaling) => {
                self.convert(&bytes[within.clone()], scaling);
                (&self.padded[..images.len() * conv.padded_len()], self.repeats.find(conv, &bytes[within]))
            }
        };
        // Let go of first, so that the same memory is taken again.
        self.words = None;
        self.words = pairing.map(|pairing| match (pairing, self.images) {
            (Pairing::Images, _) => pairs::of_matrices(conv.simd, floats, [images.len(), conv.padded_len()]),
            (Pairing::Channels, Images::Floats(_)) => pairs::of_columns(conv.simd, floats, conv.channels),
            (Pairing::Channels, Images::Bytes(..)) => {
                pairs::of_matrices(conv.simd, floats, [conv.channels, floats.len() / conv.channels])
            }
        });
        let values = self.words.as_deref().unwrap_or(floats);
        if !has_repeats {
            return (Gathered { values, rows: origins, depth: taps }, None);
        }
        self.distinct_origins.clear();
        self.distinct_origins.extend(self.repeats.distinct.iter().map(|&position| origins[position]));
        (Gathered { values, rows: &self.distinct_origins, depth: taps }, Some(&self.repeats))
    }

    fn pad(&mut self, images: &[f32]) {
        let conv = self.conv;
        for (image, padded) in images.chunks(conv.image_len()).zip(self.padded.chunks_mut(conv.padded_len())) {
            for (row, start) in image.chunks(conv.size[1] * conv.channels).zip(conv.padded_rows()) {
                padded[start..][..row.len()].copy_from_slice(row);
            }
        }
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
