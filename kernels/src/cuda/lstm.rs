//! An LSTM over a whole sequence: one launch for each step forwards, and one for each backwards.

use super::kernel::{Gpu, Kernel, word};
use super::product::{Cut, MAX_SIDE};

const SOURCE: &str = concat!(include_str!("product.cu"), include_str!("lstm.cu"));

/// The sizes of one call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GpuLstm {
    pub(crate) steps: usize,
    pub(crate) sequences: usize,
    pub(crate) size: usize,
}

impl GpuLstm {
    pub(crate) fn output_shape(self) -> [usize; 2] {
        [self.steps * self.sequences, 2 * self.size]
    }

    /// The state after each step, from the input, the weight, the bias and the initial state.
    pub(crate) fn forward<G: Gpu>(self, gpu: &G, operands: [&G::Buffer; 4]) -> G::Buffer {
        let output = gpu.floats(self.output_shape().iter().product());
        for step in 0..self.steps {
            self.launch(gpu, "lstm_step", self.gate_sums(self.sequences), step, &operands, &[&output]);
        }
        output
    }

    /// The gradients of the weight, the bias and the input.
    pub(crate) fn backward<G: Gpu>(
        self,
        gpu: &G,
        [input, weight, bias, state, output, gradient]: [&G::Buffer; 6],
    ) -> [G::Buffer; 3] {
        let Self { steps, sequences, size } = self;
        let rows = steps * sequences;
        // Step by step, each gate is replaced by the gradient of its sum.
        let sums = gpu.floats(rows * 4 * size);
        self.launch(gpu, "lstm_gates", self.gate_sums(rows), 0, &[input, weight, bias, state, output], &[&sums]);

        let carried = gpu.floats(sequences * size);
        for step in (0..steps).rev() {
            let cut = Cut::new([sequences, size, if step + 1 < steps { 4 * size } else { 0 }]);
            self.launch(gpu, "lstm_step_back", cut, step, &[weight, state, output, gradient], &[&sums, &carried]);
        }

        let of_weight = gpu.floats(size * 4 * size);
        let of_bias = gpu.floats(4 * size);
        let cut = Cut::new([size + 1, 4 * size, rows]);
        self.launch(gpu, "lstm_weight_gradient", cut, 0, &[state, output, &sums], &[&of_weight, &of_bias]);
        [of_weight, of_bias, sums]
    }

    /// Only in the widest tiles does a thread have four columns.
    fn gate_sums(self, rows: usize) -> Cut {
        Cut::with_tile_columns([rows, 4 * self.size, self.size], MAX_SIDE)
    }

    fn launch<G: Gpu>(
        self,
        gpu: &G,
        entry: &'static str,
        cut: Cut,
        step: usize,
        reads: &[&G::Buffer],
        writes: &[&G::Buffer],
    ) {
        let kernel = Kernel::new(entry, SOURCE, &[&cut.constants()[..], &[("SIZE", self.size)]].concat());
        let words = [&cut.words()[..], &[self.sequences, step * self.sequences].map(word)].concat();
        gpu.launch(kernel, cut.blocks(), reads, &[writes, &[&gpu.scratch()]].concat(), &words);
    }
}
