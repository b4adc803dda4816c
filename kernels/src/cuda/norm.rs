//! Layer normalisation: one launch forwards, and two backwards.

use super::kernel::{Gpu, Kernel, THREADS, word};
use super::product::Cut;
use crate::cpu::norm::{EPSILON, Norm};

const SOURCE: &str = concat!(include_str!("product.cu"), include_str!("norm.cu"));

/// Each row has a warp.
const ROWS_IN_BLOCK: usize = THREADS / 32;

/// The output, from the input, the weight and the bias.
pub(crate) fn forward<G: Gpu>(gpu: &G, norm: Norm, operands: [&G::Buffer; 3]) -> G::Buffer {
    let output = gpu.floats(norm.rows * norm.width);
    launch_by_rows(gpu, norm, "layer_norm", &operands, &[&output]);
    output
}

/// The gradients of the weight, the bias and the input.
pub(crate) fn backward<G: Gpu>(gpu: &G, norm: Norm, operands: [&G::Buffer; 4]) -> [G::Buffer; 3] {
    let of_input = gpu.floats(norm.rows * norm.width);
    let means_and_scales = gpu.floats(2 * norm.rows);
    launch_by_rows(gpu, norm, "layer_norm_input_gradient", &operands, &[&of_input, &means_and_scales]);

    let [input, _, output, gradient] = operands;
    let [of_weight, of_bias] = [norm.width; 2].map(|len| gpu.floats(len));
    let cut = Cut::new([1, 2 * norm.width, norm.rows]);
    let kernel = kernel(norm, "layer_norm_weight_gradient", &cut.constants());
    let reads = [input, &means_and_scales, output, gradient];
    gpu.launch(kernel, cut.blocks(), &reads, &[&of_weight, &of_bias, &gpu.scratch()], &cut.words());
    [of_weight, of_bias, of_input]
}

fn launch_by_rows<G: Gpu>(gpu: &G, norm: Norm, entry: &'static str, reads: &[&G::Buffer], writes: &[&G::Buffer]) {
    let words = [word(norm.rows), EPSILON.to_bits()];
    gpu.launch(kernel(norm, entry, &[]), norm.rows.div_ceil(ROWS_IN_BLOCK), reads, writes, &words);
}

fn kernel(norm: Norm, entry: &'static str, tiles: &[(&'static str, usize)]) -> Kernel {
    Kernel::new(entry, SOURCE, &[&[("WIDTH", norm.width), ("RELU", norm.relu.into())], tiles].concat())
}
