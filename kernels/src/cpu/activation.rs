//! The activation functions that are built on an exponential. burn's CPU backends take those one element at a time.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::buffer::Buffer;
use super::exponential::{MAX_EXPONENT, exp, exp_m1};
use super::simd::Simd;
use super::tasks;

/// Elements in one task.
const CHUNK: usize = 1 << 14;

/// What one element costs, in multiply-adds.
const ELEMENT_COST: usize = 32;

/// An activation function that no layer's kernel has fused.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Smooth {
    Tanh,
    Elu,
    Gelu,
}

impl Smooth {
    pub(crate) fn forward(self, simd: Simd, input: &[f32]) -> Buffer {
        let mut output = Buffer::any(input.len());
        let jobs = input.chunks(CHUNK).zip(output.chunks_mut(CHUNK));
        tasks::run(input.len() * ELEMENT_COST, jobs, |(input, output)| {
            simd.vectorize(
                #[inline(always)]
                move || match self {
                    Self::Tanh => map(input, output, tanh),
                    Self::Elu => map(input, output, elu),
                    Self::Gelu => map(input, output, gelu),
                },
            );
        });
        output
    }

    /// The gradient of the input, from that of the output.
    pub(crate) fn backward(self, simd: Simd, input: &[f32], output: &[f32], gradient: &[f32]) -> Buffer {
        let mut input_gradient = Buffer::any(input.len());
        let jobs = input_gradient.chunks_mut(CHUNK).enumerate();
        tasks::run(input.len() * ELEMENT_COST, jobs, |(task, slopes)| {
            let [input, output, gradient] = [input, output, gradient].map(|values| &values[task * CHUNK..]);
            simd.vectorize(
                #[inline(always)]
                move || {
                    match self {
                        Self::Tanh => map(output, slopes, |y| 1.0 - y * y),
                        Self::Elu => map(output, slopes, |y| if y > 0.0 { 1.0 } else { y + 1.0 }),
                        Self::Gelu => map(input, slopes, gelu_slope),
                    }
                    for (slope, gradient) in slopes.iter_mut().zip(gradient) {
                        *slope *= gradient;
                    }
                },
            );
        });
        input_gradient
    }
}

#[inline(always)]
fn map(sources: &[f32], targets: &mut [f32], function: impl Fn(f32) -> f32) {
    for (target, source) in targets.iter_mut().zip(sources) {
        *target = function(*source);
    }
}

#[inline(always)]
fn tanh(x: f32) -> f32 {
    let growth = exp_m1(2.0 * x.abs());
    (growth / (growth + 2.0)).copysign(x)
}

#[inline(always)]
fn elu(x: f32) -> f32 {
    let negative_branch = exp_m1(x);
    if x > 0.0 { x } else { negative_branch }
}

#[inline(always)]
fn gelu(x: f32) -> f32 {
    x * normal_cdf(x)
}

/// `Φ(x) + x φ(x)`
#[inline(always)]
fn gelu_slope(x: f32) -> f32 {
    const FRAC_1_SQRT_2_PI: f32 = 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    normal_cdf(x) + x * FRAC_1_SQRT_2_PI * bell(x)
}

/// `exp(−x² / 2)`
#[inline(always)]
fn bell(x: f32) -> f32 {
    let exponent = -0.5 * x * x;
    let clamped = exp(exponent);
    if exponent < -MAX_EXPONENT { 0.0 } else { clamped }
}

/// `Φ(x)`, by formula 7.1.26 of Abramowitz and Stegun for `erf`, whose error is about that of rounding to f32.
#[inline(always)]
fn normal_cdf(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.327_591_1 * FRAC_1_SQRT_2 * x.abs());
    let polynomial = t * (0.254_829_6 + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4))));
    let tail = 0.5 * polynomial * bell(x);
    if x > 0.0 { 1.0 - tail } else { tail }
}
