//! Factors in bf16: two of them, rounded, in the place of one float.
//!
//! A bf16 multiply-add multiplies both halves of two such words, and adds both products to a sum in f32. So once terms
//! that follow each other in depth share a word, the ordinary product does the rest, at half the depth.

use super::buffer::Buffer;
use super::simd::Simd;

/// The nearest bf16, with ties to even, in the upper half.
#[inline(always)]
fn rounded(value: f32) -> u32 {
    let bits = value.to_bits();
    let nearest = if value.is_nan() { f32::NAN.to_bits() } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) };
    nearest & 0xffff_0000
}

#[inline(always)]
fn word(first: f32, second: f32) -> f32 {
    f32::from_bits(rounded(first) >> 16 | rounded(second))
}

/// Fills `words`, a matrix `width` wide, with the starts of `rows`, two by two. An odd row is paired with zeros.
pub(super) fn of_rows<'a>(simd: Simd, mut rows: impl Iterator<Item = &'a [f32]>, width: usize, words: &mut [f32]) {
    simd.vectorize(
        #[inline(always)]
        move || {
            for words in words.chunks_exact_mut(width) {
                let first = words.iter_mut().zip(&rows.next().expect("each row of words has a row to hold")[..width]);
                match rows.next() {
                    Some(second) => first.zip(second).for_each(|((own, first), second)| *own = word(*first, *second)),
                    None => first.for_each(|(own, first)| *own = word(*first, 0.0)),
                }
            }
        },
    );
}

/// As [`of_rows`], for each of the `[rows, width]` matrices that follow each other in `values`.
pub(super) fn of_matrices(simd: Simd, values: &[f32], [rows, width]: [usize; 2]) -> Buffer {
    let mut words = Buffer::any(values.len() / rows * rows.div_ceil(2));
    for (matrix, words) in values.chunks(rows * width).zip(words.chunks_mut(rows.div_ceil(2) * width)) {
        of_rows(simd, matrix.chunks(width), width, words);
    }
    words
}

/// Pairs the neighbours in each row of a matrix that is `width` wide. An odd column is paired with zeros.
pub(super) fn of_columns(simd: Simd, values: &[f32], width: usize) -> Buffer {
    let mut buffer = Buffer::any(values.len() / width * width.div_ceil(2));
    // Rows of an even width are one long run.
    let (run, words) = (if width.is_multiple_of(2) { values.len().max(1) } else { width }, &mut buffer[..]);
    simd.vectorize(
        #[inline(always)]
        move || {
            for (values, words) in values.chunks_exact(run).zip(words.chunks_exact_mut(run.div_ceil(2))) {
                let (pairs, odd) = values.as_chunks::<2>();
                words.iter_mut().zip(pairs).for_each(|(own, [first, second])| *own = word(*first, *second));
                odd.iter().for_each(|last| words[pairs.len()] = word(*last, 0.0));
            }
        },
    );
    buffer
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Above 256, bf16 counts in twos.
    #[test]
    fn rounding_is_to_nearest_and_ties_go_to_even() {
        let round = |value: f32| f32::from_bits(rounded(value));
        assert_eq!([256.9, 257.0, 257.1, -259.0].map(round), [256.0, 256.0, 258.0, -260.0]);
        assert!(round(f32::from_bits(u32::MAX)).is_nan() && round(f32::MAX) == f32::INFINITY);
    }
}
