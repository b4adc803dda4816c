//! The norm of all gradients, and Adam's step, on a GPU.

use std::slice;

use burn::backend::TensorMetadata;
use burn_cubecl::tensor::CubeTensor;

use super::launch::{Kernel, Queued, THREADS, empty, enqueue, word};
use crate::cpu::optimizers::AdamFactors;

/// The squares that one block adds up.
const BLOCK_LEN: usize = 16 * THREADS;

fn kernel(entry: &'static str) -> Kernel {
    Kernel { entry, source: include_str!("updates.cu"), constants: Vec::new() }
}

/// `[1]`
pub(crate) fn global_norm(tensors: Vec<Queued>) -> Queued {
    let [norm] = enqueue("global_norm", tensors, [[1].into()], |tensors: &[CubeTensor], norm| {
        let len = |tensor: &CubeTensor| tensor.shape().num_elements();
        let all_parts: usize = tensors.iter().map(|tensor| len(tensor).div_ceil(BLOCK_LEN)).sum();
        let (parts, mut first_part) = ([empty(&tensors[0], [all_parts].into())], 0);
        for tensor in tensors {
            let (blocks, run) = (len(tensor).div_ceil(BLOCK_LEN), [len(tensor), first_part].map(word));
            kernel("sum_squares").launch([blocks, 1], slice::from_ref(tensor), &parts, &run);
            first_part += blocks;
        }
        kernel("root_of_sum").launch([1, 1], &parts, norm, &[word(all_parts), 0]);
    });
    norm
}

/// From the weight, its two moments, its gradient and the norm of all gradients to the new first three.
pub(crate) fn adam(operands: Vec<Queued>, factors: AdamFactors, norm_limit: f32) -> [Queued; 3] {
    let AdamFactors { fractions, step, epsilon, .. } = factors;
    let shape = operands[0].shape();
    let len = shape.num_elements();
    let words = [&[word(len)][..], &[norm_limit, fractions[0], fractions[1], step, epsilon].map(f32::to_bits)].concat();
    enqueue("adam", operands, [shape.clone(), shape.clone(), shape], move |operands, results| {
        kernel("adam").launch([len.div_ceil(THREADS), 1], operands, results, &words);
    })
}
