//! The quantile Huber loss, which pairs each quantile with each target.

use super::buffer::Buffer;
use super::simd::Simd;

/// The quantiles that are taken at a time. Their sums stay in registers.
const WIDTH: usize = 16;

/// For `quantiles` and their `levels` `[N, count]`, and `targets` `[N, K]`: each quantile's loss, and the slope of that
/// by its error. One row of levels may serve for all.
pub(crate) fn huber_terms(simd: Simd, quantiles: &[f32], levels: &[f32], count: usize, targets: &[f32]) -> [Buffer; 2] {
    let mut losses = Buffer::any(quantiles.len());
    let mut slopes = Buffer::any(quantiles.len());
    let per_row = targets.len() / (quantiles.len() / count);
    for (row, (targets, levels)) in targets.chunks(per_row).zip(levels.chunks(count).cycle()).enumerate() {
        for first in (0..count).step_by(WIDTH) {
            let block = row * count + first..row * count + count.min(first + WIDTH);
            let own = padded(&quantiles[block.clone()]);
            let levels = padded(&levels[first..][..block.len()]);
            let [loss, slope] = simd.vectorize(
                #[inline(always)]
                || means(own, levels, targets),
            );
            losses[block.clone()].copy_from_slice(&loss[..block.len()]);
            slopes[block.clone()].copy_from_slice(&slope[..block.len()]);
        }
    }
    [losses, slopes]
}

fn padded(values: &[f32]) -> [f32; WIDTH] {
    let mut padded = [0.0; WIDTH];
    padded[..values.len()].copy_from_slice(values);
    padded
}

/// The means over the `targets` of the loss and of its slope, for quantiles at these `levels`.
#[inline(always)]
fn means(quantiles: [f32; WIDTH], levels: [f32; WIDTH], targets: &[f32]) -> [[f32; WIDTH]; 2] {
    let mut losses = [0.0; WIDTH];
    let mut slopes = [0.0; WIDTH];
    for target in targets {
        for lane in 0..WIDTH {
            let delta = target - quantiles[lane];
            let clipped = delta.clamp(-1.0, 1.0);
            let slope = clipped * if delta < 0.0 { 1.0 - levels[lane] } else { levels[lane] };
            losses[lane] += slope * (delta - 0.5 * clipped);
            slopes[lane] += slope;
        }
    }
    [losses, slopes].map(|sums| sums.map(|sum| sum / targets.len() as f32))
}
