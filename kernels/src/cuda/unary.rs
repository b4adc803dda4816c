//! Activation functions and max-pooling: one launch forwards, and one backwards.

use super::kernel::{Gpu, Kernel, THREADS, word};
use crate::cpu::activation::Smooth;
use crate::cpu::pool::MaxPool;

/// The two kernels of an operation on one tensor, and the lengths of its input and output.
pub(crate) struct GpuUnary {
    forward: Kernel,
    backward: Kernel,
    input_len: usize,
    output_len: usize,
}

impl GpuUnary {
    pub(crate) fn activation(function: Smooth, len: usize) -> Self {
        let constants =
            [("TANH", matches!(function, Smooth::Tanh).into()), ("ELU", matches!(function, Smooth::Elu).into())];
        let kernel = |entry| Kernel::new(entry, include_str!("activation.cu"), &constants);
        Self { forward: kernel("activation"), backward: kernel("activation_gradient"), input_len: len, output_len: len }
    }

    pub(crate) fn max_pool(pool: MaxPool) -> Self {
        let MaxPool { images, height, width, channels, window, .. } = pool;
        let constants = [
            ("HEIGHT", height),
            ("WIDTH", width),
            ("CHANNELS", channels),
            ("SIZE", window.size),
            ("STRIDE", window.stride),
            ("PADDING", window.padding),
        ];
        // Both kernels index the input with an `int`.
        let input_len = word(images * height * width * channels) as usize;
        let kernel = |entry| Kernel::new(entry, include_str!("pool.cu"), &constants);
        Self {
            forward: kernel("max_pool"),
            backward: kernel("max_pool_gradient"),
            input_len,
            output_len: pool.output_shape().iter().product(),
        }
    }

    pub(crate) fn forward<G: Gpu>(self, gpu: &G, input: &G::Buffer) -> G::Buffer {
        fill(gpu, self.forward, &[input], self.output_len)
    }

    /// The gradient of the input, from the input, the output and its gradient.
    pub(crate) fn backward<G: Gpu>(self, gpu: &G, operands: [&G::Buffer; 3]) -> G::Buffer {
        fill(gpu, self.backward, &operands, self.input_len)
    }
}

fn fill<G: Gpu>(gpu: &G, kernel: Kernel, reads: &[&G::Buffer], len: usize) -> G::Buffer {
    let result = gpu.floats(len);
    gpu.launch(kernel, len.div_ceil(THREADS), reads, &[&result], &[word(len)]);
    result
}
