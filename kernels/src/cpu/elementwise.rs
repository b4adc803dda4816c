//! Passes over whole tensors. They are plain loops, which the compiler vectorises.

use super::simd::Simd;
use super::tasks;

/// Elements in one task.
const CHUNK: usize = 1 << 16;

/// What one element of a pass that waits for memory costs, in multiply-adds.
const ELEMENT_COST: usize = 16;

/// Turns the gradient of a ReLU's `output` into that of its input.
#[inline(always)]
pub(super) fn mask(gradient: &[f32], output: &[f32], relu: bool, masked: &mut [f32]) {
    for ((masked, gradient), output) in masked.iter_mut().zip(gradient).zip(output) {
        *masked = if relu && *output <= 0.0 { 0.0 } else { *gradient };
    }
}

#[inline(always)]
pub(super) fn add(sums: &mut [f32], terms: &[f32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}

pub(crate) fn sum_of_squares(simd: Simd, values: &[f32]) -> f64 {
    const SUMS: usize = 64;
    let mut parts = vec![0.0; values.len().div_ceil(CHUNK)];
    tasks::run(values.len() * ELEMENT_COST, values.chunks(CHUNK).zip(&mut parts), |(values, part)| {
        *part = simd.vectorize(
            #[inline(always)]
            || {
                let ((whole, rest), mut sums) = (values.as_chunks::<SUMS>(), [0.0; SUMS]);
                for values in whole {
                    for (sum, value) in sums.iter_mut().zip(values) {
                        *sum += value * value;
                    }
                }
                rest.iter().map(|value| value * value).chain(sums).map(f64::from).sum()
            },
        );
    });
    parts.iter().sum()
}

/// The numbers that all weights share in one step of Adam.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AdamFactors {
    pub(crate) gradient_scale: f32,
    /// The gradient's share in each moment: 1 − β.
    pub(crate) shares: [f32; 2],
    pub(crate) step: f32,
    pub(crate) epsilon: f32,
}

/// Clips the gradient, and updates the weights and both moments, in one pass.
pub(crate) fn adam(simd: Simd, factors: AdamFactors, gradient: &[f32], [weights, first, second]: [&mut [f32]; 3]) {
    let AdamFactors { gradient_scale, shares, step, epsilon } = factors;
    // The moments of a dead unit decay for ever, and would reach the subnormal numbers, on which processors crawl.
    let flushed = |moment: f32| if moment.abs() < 1e-30 { 0.0 } else { moment };
    let moments = first.chunks_mut(CHUNK).zip(second.chunks_mut(CHUNK));
    let jobs = gradient.chunks(CHUNK).zip(weights.chunks_mut(CHUNK)).zip(moments);
    tasks::run(gradient.len() * ELEMENT_COST, jobs, |((gradient, weights), (first, second))| {
        simd.vectorize(
            #[inline(always)]
            move || {
                for ((gradient, weight), (first, second)) in
                    gradient.iter().zip(weights).zip(first.iter_mut().zip(second))
                {
                    let gradient = gradient * gradient_scale;
                    let mean = flushed(*first + shares[0] * (gradient - *first));
                    let square = flushed(*second + shares[1] * (gradient * gradient - *second));
                    *weight -= step * mean / (square.sqrt() + epsilon);
                    (*first, *second) = (mean, square);
                }
            },
        );
    });
}

pub(crate) fn blend(simd: Simd, target: &mut [f32], online: &[f32], tau: f32) {
    tasks::run(online.len() * ELEMENT_COST, target.chunks_mut(CHUNK).zip(online.chunks(CHUNK)), |(target, online)| {
        simd.vectorize(
            #[inline(always)]
            move || {
                for (target, online) in target.iter_mut().zip(online) {
                    *target = tau * online + (1.0 - tau) * *target;
                }
            },
        );
    });
}
