//! Random orthogonal matrices.

use rand::RngExt;
use rand_distr::StandardNormal;
use rlburn_core::Rng;

/// The vectors that are orthogonalised together, so that each earlier one is fetched from memory once for them all.
const BLOCK: usize = 16;

/// The partial sums of a dot product. Their number fixes the order of the additions on every processor.
const LANES: usize = 8;

/// A row-major `[rows, columns]` matrix whose rows or columns, whichever are fewer, are orthonormal times `gain`.
///
/// It is uniform among such matrices, being the Q of a normal matrix's QR decomposition with a positive diagonal in R.
pub(crate) fn orthogonal(rows: usize, columns: usize, gain: f32, rng: &mut Rng) -> Vec<f32> {
    let len = rows.max(columns);
    let mut vectors: Vec<f64> = (0..rows * columns).map(|_| rng.sample(StandardNormal)).collect();
    orthonormalise(&mut vectors, len);
    let entry = |row: usize, column: usize| {
        let index = if rows <= columns { row * len + column } else { column * len + row };
        gain * vectors[index] as f32
    };
    (0..rows * columns).map(|index| entry(index / columns, index % columns)).collect()
}

/// The modified Gram-Schmidt process, on consecutive vectors of `len` values.
fn orthonormalise(vectors: &mut [f64], len: usize) {
    for start in (0..vectors.len()).step_by(BLOCK * len) {
        let end = vectors.len().min(start + BLOCK * len);
        let (finished, mut block) = vectors[..end].split_at_mut(start);
        for unit in finished.chunks_exact(len) {
            remove_component(block, unit);
        }
        while let Some((vector, later)) = block.split_at_mut_checked(len) {
            let norm = dot(vector, vector).sqrt();
            vector.iter_mut().for_each(|value| *value /= norm);
            remove_component(later, vector);
            block = later;
        }
    }
}

/// Subtracts from each of `vectors` its projection on `unit`.
fn remove_component(vectors: &mut [f64], unit: &[f64]) {
    for vector in vectors.chunks_exact_mut(unit.len()) {
        let projection = dot(vector, unit);
        vector.iter_mut().zip(unit).for_each(|(value, unit)| *value -= projection * unit);
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    let (left_lines, left_rest) = left.as_chunks::<LANES>();
    let (right_lines, right_rest) = right.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (left, right) in left_lines.iter().zip(right_lines) {
        sums = std::array::from_fn(|lane| sums[lane] + left[lane] * right[lane]);
    }
    left_rest.iter().zip(right_rest).map(|(left, right)| left * right).chain(sums).sum()
}
