//! Layer normalisation (Ba et al. 2016) of each row, and perhaps a ReLU.
//!
//! ```text
//! x̂ = (x − mean) / √(variance + ε)     output = x̂ · weight + bias
//! ```

use super::buffer::Buffer;
use super::simd::Simd;
use super::{Gradients, Pass, elementwise, tasks};

/// PyTorch's ε.
pub(crate) const EPSILON: f32 = 1e-5;

/// About the values in one task.
const CHUNK: usize = 1 << 14;

/// What one value costs, in multiply-adds.
const VALUE_COST: usize = 64;

/// Rows are summed this many values at a time, whatever the instruction set.
const LANES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Norm {
    pub(crate) simd: Simd,
    pub(crate) rows: usize,
    pub(crate) width: usize,
    pub(crate) relu: bool,
}

/// The mean of `term(a, b)` over two rows.
#[inline(always)]
fn mean(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a_lines, a_rest), (b_lines, b_rest), mut sums) =
        (a.as_chunks::<LANES>(), b.as_chunks::<LANES>(), [0.0; LANES]);
    for (a, b) in a_lines.iter().zip(b_lines) {
        sums = std::array::from_fn(|lane| sums[lane] + term(a[lane], b[lane]));
    }
    let halves: [f32; 8] = std::array::from_fn(|lane| sums[lane] + sums[lane + 8]);
    let quarters: [f32; 4] = std::array::from_fn(|lane| halves[lane] + halves[lane + 4]);
    let rest: f32 = a_rest.iter().zip(b_rest).map(|(a, b)| term(*a, *b)).sum();
    ((quarters[0] + quarters[2]) + (quarters[1] + quarters[3]) + rest) / a.len() as f32
}

/// Writes x̂, and gives `1 / √(variance + ε)`.
#[inline(always)]
fn standardise(row: &[f32], standard: &mut [f32]) -> f32 {
    let centre = mean(row, row, |value, _| value);
    let scale = (mean(row, row, |value, _| (value - centre) * (value - centre)) + EPSILON).sqrt().recip();
    elementwise::by_lines(standard, row, |_, value| (value - centre) * scale);
    scale
}

impl Norm {
    fn task_len(&self) -> usize {
        CHUNK.div_ceil(self.width) * self.width
    }

    pub(crate) fn forward(&self, input: &[f32], weight: &[f32], bias: &[f32]) -> Buffer {
        let mut output = Buffer::any(input.len());
        let jobs = input.chunks(self.task_len()).zip(output.chunks_mut(self.task_len()));
        tasks::run(input.len() * VALUE_COST, jobs, |(input, output)| {
            self.simd.vectorize(
                #[inline(always)]
                move || {
                    for (row, output) in input.chunks_exact(self.width).zip(output.chunks_exact_mut(self.width)) {
                        standardise(row, output);
                        elementwise::by_lines(output, weight, |standard, weight| standard * weight);
                        if self.relu {
                            elementwise::by_lines(
                                output,
                                bias,
                                |value, bias| if value + bias < 0.0 { 0.0 } else { value + bias },
                            );
                        } else {
                            elementwise::add(output, bias);
                        }
                    }
                },
            );
        });
        output
    }

    /// With `g` the gradient of x̂, that of x is `(g − mean(g) − x̂ · mean(g x̂)) / √(variance + ε)`.
    pub(crate) fn backward(&self, input: &[f32], pass: Pass<'_>) -> Gradients {
        let (width, task_len) = (self.width, self.task_len());
        let mut of_input = Buffer::any(input.len());
        // Each task's part of the weight's gradient, and of the bias's.
        let mut parts = vec![0.0; input.len().div_ceil(task_len) * 2 * width];
        let jobs = of_input.chunks_mut(task_len).zip(parts.chunks_mut(2 * width)).enumerate();
        tasks::run(2 * input.len() * VALUE_COST, jobs, |(task, (of_input, part))| {
            self.simd.vectorize(
                #[inline(always)]
                move || {
                    let ((of_weight, of_bias), mut room) = (part.split_at_mut(width), vec![0.0; 2 * width]);
                    let (standard, product) = room.split_at_mut(width);
                    for (index, gradient) in of_input.chunks_exact_mut(width).enumerate() {
                        let row = task * task_len + index * width..task * task_len + (index + 1) * width;
                        let scale = standardise(&input[row.clone()], standard);
                        elementwise::copy(&pass.output_gradient[row.clone()], gradient);
                        if self.relu {
                            let masked = |own, output| if output <= 0.0 { 0.0 } else { own };
                            elementwise::by_lines(gradient, &pass.output[row], masked);
                        }
                        elementwise::add(of_bias, gradient);
                        elementwise::copy(gradient, product);
                        elementwise::by_lines(product, standard, |gradient, standard| gradient * standard);
                        elementwise::add(of_weight, product);
                        elementwise::by_lines(gradient, pass.weight, |gradient, weight| gradient * weight);
                        let (shift, slope) =
                            (mean(gradient, gradient, |own, _| own), mean(gradient, standard, |a, b| a * b));
                        elementwise::by_lines(gradient, standard, |own, standard| {
                            (own - shift - standard * slope) * scale
                        });
                    }
                },
            );
        });
        let mut totals = vec![0.0; 2 * width];
        elementwise::add_parts(self.simd, &mut totals, &parts);
        let [weight, bias] = [&totals[..width], &totals[width..]].map(Buffer::copy_of);
        Gradients { weight: Some(weight), bias, input: Some(of_input) }
    }
}
