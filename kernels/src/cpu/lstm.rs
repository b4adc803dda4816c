//! An LSTM (Hochreiter and Schmidhuber 1997) over a whole sequence, with PyTorch's order of gates.
//!
//! ```text
//! i, f, g, o = σ, σ, tanh, σ of (input + h · weight + bias)     c′ = f c + i g     h′ = o tanh(c′)
//! ```

use std::sync::Arc;

use super::buffer::Buffer;
use super::dense::Dense;
use super::exponential::exp;
use super::product::Strided;
use super::simd::Simd;
use super::transpose::transpose;
use super::{Gradients, Pass, elementwise};

/// One call. Its input is `[steps × sequences, 4 × size]`, and its output the state after each step: `h`, then `c`.
#[derive(Clone, Debug)]
pub(crate) struct Lstm {
    pub(crate) simd: Simd,
    pub(crate) steps: usize,
    pub(crate) size: usize,
    /// `[sequences, 2 × size]`, before the first step.
    pub(crate) state: Arc<Vec<f32>>,
}

impl Lstm {
    fn sequences(&self) -> usize {
        self.state.len() / (2 * self.size)
    }

    pub(crate) fn output_shape(&self) -> [usize; 2] {
        [self.steps * self.sequences(), 2 * self.size]
    }

    fn dense(&self, rows: usize, inputs: usize, outputs: usize) -> Dense {
        Dense {
            simd: self.simd,
            rows,
            inputs: inputs * self.size,
            outputs: outputs * self.size,
            relu: false,
            bf16: false,
        }
    }

    /// The `h` of each of these states.
    fn hidden(&self, states: &[f32]) -> Buffer {
        let mut hidden = Buffer::any(states.len() / 2);
        let rows = hidden.chunks_mut(self.size).zip(states.chunks(2 * self.size));
        rows.for_each(|(hidden, state)| hidden.copy_from_slice(&state[..self.size]));
        hidden
    }

    /// `i, f, g, o` for each row of `hidden`.
    fn gates(&self, input: &[f32], hidden: &[f32], weight: &[f32], bias: &[f32]) -> Buffer {
        let mut buffer = self.dense(hidden.len() / self.size, 1, 4).forward(hidden, weight, bias);
        let parts = buffer.chunks_exact_mut(self.size).zip(input.chunks_exact(self.size));
        self.simd.vectorize(
            #[inline(always)]
            || {
                for (part, (gates, input)) in parts.enumerate() {
                    // tanh(x) = 2σ(2x) − 1
                    let (scale, shift) = if part % 4 == 2 { (2.0, 1.0) } else { (1.0, 0.0) };
                    for (gate, input) in gates.iter_mut().zip(input) {
                        *gate = scale * sigmoid(scale * (*gate + input)) - shift;
                    }
                }
            },
        );
        buffer
    }

    pub(crate) fn forward(&self, input: &[f32], weight: &[f32], bias: &[f32]) -> Buffer {
        let (size, mut output) = (self.size, Buffer::any(self.steps * self.state.len()));
        let mut before = &self.state[..];
        for (after, input) in output.chunks_mut(before.len()).zip(input.chunks(2 * before.len())) {
            let gates = self.gates(input, &self.hidden(before), weight, bias);
            let rows = after.chunks_mut(2 * size).zip(before.chunks(2 * size)).zip(gates.chunks(4 * size));
            self.simd.vectorize(
                #[inline(always)]
                || {
                    for ((after, before), gates) in rows {
                        let ([h, c], [_, c_before], [i, f, g, o]) =
                            (parts_mut(after, size), parts(before, size), parts(gates, size));
                        for unit in 0..size {
                            c[unit] = f[unit] * c_before[unit] + i[unit] * g[unit];
                            h[unit] = o[unit] * tanh(c[unit]);
                        }
                    }
                },
            );
            before = after;
        }
        output
    }

    /// The gates are worked out again, all steps at once, which costs less than keeping them in burn's graph.
    pub(crate) fn backward(&self, input: &[f32], pass: Pass<'_>) -> Gradients {
        let (size, step_len) = (self.size, self.state.len());
        let before = [&self.state[..], &pass.output[..pass.output.len() - step_len]].concat();
        let hidden = self.hidden(&before);
        // Step by step, each gate is replaced by the gradient of its sum.
        let mut sums = self.gates(input, &hidden, pass.weight, pass.bias);
        let (mut transposed, no_bias) = (Buffer::any(pass.weight.len()), Buffer::zeros(size));
        transpose(self.simd, Strided::dense(pass.weight, 4 * size), &mut transposed);

        let (mut later_h, mut later_c) = (Buffer::zeros(step_len / 2), Buffer::zeros(step_len / 2));
        for (step, sums) in sums.chunks_mut(2 * step_len).enumerate().rev() {
            let [before, after, gradient] =
                [&before[..], pass.output, pass.output_gradient].map(|all| &all[step * step_len..]);
            let rows = sums.chunks_mut(4 * size).zip(later_h.chunks_mut(size).zip(later_c.chunks_mut(size)));
            self.simd.vectorize(
                #[inline(always)]
                || {
                    for (row, (gates, (dh, dc))) in rows.enumerate() {
                        let at = row * 2 * size;
                        elementwise::add(dh, &gradient[at..]);
                        elementwise::add(dc, &gradient[at + size..]);
                        step_back(gates, [&before[at + size..], &after[at + size..]], dh, dc);
                    }
                },
            );
            later_h = self.dense(self.sequences(), 4, 1).forward(sums, &transposed, &no_bias);
        }
        let of_sums = Pass { output: &sums, output_gradient: &sums, wants_input: false, ..pass };
        let gradients = self.dense(self.steps * self.sequences(), 1, 4).backward(&hidden, of_sums);
        Gradients { input: Some(sums), ..gradients }
    }
}

/// Turns one row's gates into the gradients of their sums, and `dc` into the gradient of the cell before the step.
#[inline(always)]
fn step_back(gates: &mut [f32], cells: [&[f32]; 2], dh: &[f32], dc: &mut [f32]) {
    let size = dh.len();
    let ([i, f, g, o], c_before, c, dc) =
        (parts_mut(gates, size), &cells[0][..size], &cells[1][..size], &mut dc[..size]);
    for unit in 0..size {
        let (input, forget, candidate, output, squashed) = (i[unit], f[unit], g[unit], o[unit], tanh(c[unit]));
        let cell = dc[unit] + dh[unit] * output * (1.0 - squashed * squashed);
        i[unit] = cell * candidate * input * (1.0 - input);
        f[unit] = cell * c_before[unit] * forget * (1.0 - forget);
        g[unit] = cell * input * (1.0 - candidate * candidate);
        o[unit] = dh[unit] * squashed * output * (1.0 - output);
        dc[unit] = cell * forget;
    }
}

#[inline(always)]
fn parts<const N: usize>(row: &[f32], size: usize) -> [&[f32]; N] {
    std::array::from_fn(|part| &row[part * size..][..size])
}

#[inline(always)]
fn parts_mut<const N: usize>(row: &mut [f32], size: usize) -> [&mut [f32]; N] {
    let mut chunks = row.chunks_exact_mut(size);
    std::array::from_fn(|_| &mut chunks.next().unwrap_or_default()[..size])
}

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[inline(always)]
fn tanh(x: f32) -> f32 {
    2.0 * sigmoid(2.0 * x) - 1.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sigmoid_is_right_to_a_few_bits_everywhere() {
        for x in (-100_000..100_000).map(|step| step as f32 / 997.0).chain([f32::INFINITY, f32::NEG_INFINITY]) {
            assert!((f64::from(sigmoid(x)) - 1.0 / (1.0 + f64::from(-x).exp())).abs() < 2e-7, "at {x}");
        }
        assert!(sigmoid(f32::NAN).is_nan());
    }
}
