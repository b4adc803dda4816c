//! Losses that find their own gradient as they go.

use super::kernel::{Gpu, Kernel, THREADS, word};

const SOURCE: &str = include_str!("losses.cu");

/// Each sample's Huber loss, its clipped error, and the gradient of its loss by its row of `q`.
pub(crate) fn td_loss<G: Gpu>(
    gpu: &G,
    [q, action, reward, discount, next_q, ranking_q]: [&G::Buffer; 6],
    [samples, actions]: [usize; 2],
    huber_delta: f32,
) -> [G::Buffer; 3] {
    let results = [samples, samples, samples * actions].map(|len| gpu.floats(len));
    let operands = [q, action, reward, discount, next_q, ranking_q];
    let words = [word(samples), word(actions), huber_delta.to_bits()];
    gpu.launch(Kernel::new("td_loss", SOURCE, &[]), samples.div_ceil(THREADS), &operands, &results.each_ref(), &words);
    results
}

/// `Σ weight · value / len`, and its gradient by the values.
pub(crate) fn weighted_mean<G: Gpu>(
    gpu: &G,
    values: &G::Buffer,
    weights: Option<&G::Buffer>,
    len: usize,
) -> [G::Buffer; 2] {
    let results = [1, len].map(|len| gpu.floats(len));
    let kernel = Kernel::new("weighted_mean", SOURCE, &[("WEIGHTED", weights.is_some().into())]);
    gpu.launch(kernel, 1, &[values, weights.unwrap_or(values)], &results.each_ref(), &[word(len)]);
    results
}

/// Each row of the first operand, times its number in the second.
pub(crate) fn scale_rows<G: Gpu>(gpu: &G, operands: [&G::Buffer; 2], [rows, width]: [usize; 2]) -> G::Buffer {
    let len = rows * width;
    let scaled = gpu.floats(len);
    let kernel = Kernel::new("scale_rows", SOURCE, &[]);
    gpu.launch(kernel, len.div_ceil(THREADS), &operands, &[&scaled], &[len, width].map(word));
    scaled
}
