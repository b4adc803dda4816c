//! The steps of Adam and of RMSProp, in place. They are plain loops, which the compiler vectorises.

use super::elementwise::{CHUNK, ELEMENT_COST};
use super::simd::Simd;
use super::tasks;

/// The averages of a dead unit decay for ever, and would reach the subnormal numbers, on which processors crawl.
#[inline(always)]
fn flushed(average: f32) -> f32 {
    if average.abs() < 1e-30 { 0.0 } else { average }
}

/// Moves a running average this `fraction` of the way to `value`.
#[inline(always)]
fn averaged(average: f32, value: f32, fraction: f32) -> f32 {
    flushed(average + fraction * (value - average))
}

/// The numbers that are the same for all weights in one step of Adam.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AdamFactors {
    /// The gradient's fraction in each moment: 1 − β.
    pub(crate) fractions: [f32; 2],
    pub(crate) step: f32,
    pub(crate) epsilon: f32,
    /// What AdamW first multiplies each weight by. It is 1 for Adam.
    pub(crate) weight_scale: f32,
}

impl AdamFactors {
    /// In the order of a GPU's kernel.
    pub(crate) const fn to_array(self) -> [f32; 5] {
        [self.fractions[0], self.fractions[1], self.step, self.epsilon, self.weight_scale]
    }
}

/// Scales the gradient, and updates the weights and both moments, in one pass.
pub(crate) fn adam(
    simd: Simd,
    factors: AdamFactors,
    gradient: &[f32],
    gradient_scale: f32,
    [weights, first, second]: [&mut [f32]; 3],
) {
    let AdamFactors { fractions, step, epsilon, weight_scale } = factors;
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
                    let mean = averaged(*first, gradient, fractions[0]);
                    let square = averaged(*second, gradient * gradient, fractions[1]);
                    *weight = *weight * weight_scale - step * mean / (square.sqrt() + epsilon);
                    *first = mean;
                    *second = square;
                }
            },
        );
    });
}

/// The numbers that are the same for all weights in one step of RMSProp.
#[derive(Clone, Copy, Debug)]
pub struct RmsPropFactors {
    /// The size of the step.
    pub learning_rate: f32,
    /// The gradient's fraction in each running average: 1 − α.
    pub fraction: f32,
    /// Added to the root of the average square.
    pub epsilon: f32,
    /// The fraction of the velocity that is kept, if there is one.
    pub momentum: f32,
}

/// What a step of RMSProp changes. All have one length.
pub(crate) struct RmsPropSlices<'a> {
    pub(crate) weights: &'a mut [f32],
    pub(crate) square: &'a mut [f32],
    pub(crate) mean: Option<&'a mut [f32]>,
    pub(crate) velocity: Option<&'a mut [f32]>,
}

/// The weights that RMSProp takes at a time. Its passes over them stay within the first-level cache.
const BLOCK: usize = 1 << 10;

/// Scales the gradient, and updates the weights and the averages.
pub(crate) fn rms_prop(simd: Simd, factors: RmsPropFactors, gradient: &[f32], gradient_scale: f32, all: RmsPropSlices) {
    let mut means = all.mean.map(|mean| mean.chunks_mut(BLOCK));
    let mut velocities = all.velocity.map(|velocity| velocity.chunks_mut(BLOCK));
    let blocks = all.weights.chunks_mut(BLOCK).zip(all.square.chunks_mut(BLOCK)).map(|(weights, square)| {
        let mean = means.as_mut().and_then(Iterator::next);
        let velocity = velocities.as_mut().and_then(Iterator::next);
        RmsPropSlices { weights, square, mean, velocity }
    });
    tasks::run(gradient.len() * ELEMENT_COST, gradient.chunks(BLOCK).zip(blocks), |(gradient, block)| {
        simd.vectorize(
            #[inline(always)]
            move || rms_prop_block(factors, gradient, gradient_scale, block),
        );
    });
}

#[inline(always)]
fn rms_prop_block(factors: RmsPropFactors, gradient: &[f32], gradient_scale: f32, block: RmsPropSlices) {
    let RmsPropFactors { learning_rate, fraction, epsilon, momentum } = factors;
    let gradients = || gradient.iter().map(|gradient| gradient * gradient_scale);
    let mut directions = [0.0; BLOCK];
    let squares = directions.iter_mut().zip(block.square).zip(gradients());
    if let Some(means) = block.mean {
        for (((direction, square), gradient), mean) in squares.zip(means) {
            *square = averaged(*square, gradient * gradient, fraction);
            *mean = averaged(*mean, gradient, fraction);
            // Under a steady gradient, rounding can take the variance below 0.
            let variance = (*square - *mean * *mean).max(0.0);
            *direction = gradient / (variance.sqrt() + epsilon);
        }
    } else {
        for ((direction, square), gradient) in squares {
            *square = averaged(*square, gradient * gradient, fraction);
            *direction = gradient / (square.sqrt() + epsilon);
        }
    }
    if let Some(velocities) = block.velocity {
        for (direction, velocity) in directions.iter_mut().zip(velocities) {
            *velocity = flushed(momentum * *velocity + *direction);
            *direction = *velocity;
        }
    }
    for (weight, direction) in block.weights.iter_mut().zip(&directions) {
        *weight -= learning_rate * direction;
    }
}
