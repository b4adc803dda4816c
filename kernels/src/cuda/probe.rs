//! A tiny kernel whose answer is known.

use super::kernel::{Gpu, Kernel};

const SOURCE: &str = "
// burn's kernels need the toolkit's headers.
#include <cuda_runtime.h>

struct Factors {
    unsigned left, right;
};

KERNEL probe(float* sum, Factors factors) {
    float total = block_sum(factors.left * factors.right);
    if (threadIdx.x == 0) *sum = total;
}
";

/// The one float that [`launch`] gives on a GPU that works.
pub(crate) const ANSWER: f32 = (6 * 7 * super::kernel::THREADS) as f32;

/// It takes its arguments as our other kernels do, and its threads meet as theirs do.
pub(crate) fn launch<G: Gpu>(gpu: &G) -> G::Buffer {
    let sum = gpu.floats(1);
    gpu.launch(Kernel::new("probe", SOURCE, &[]), 1, &[], &[&sum], &[6, 7]);
    sum
}
