//! A network's memory.

use rlburn_core::Result;
use rlburn_kernels::{dense, lstm};

use crate::burn::module::{Module, Param};
use crate::layout::OwnLayout;
use crate::{Activation, Initializer, Tensor, burn, tensor};

/// One layer of PyTorch's `LSTM`, under its names, on the fast kernels.
#[derive(Module, Debug)]
pub struct Lstm {
    layout: OwnLayout,
    /// `[inputs, 4 × size]`
    weight_ih_l0: Param<Tensor<2>>,
    /// `[size, 4 × size]`
    weight_hh_l0: Param<Tensor<2>>,
    bias_ih_l0: Param<Tensor<1>>,
    bias_hh_l0: Param<Tensor<1>>,
}

impl Lstm {
    /// Initialises a layer of `size` units. As in PyTorch, every tensor is uniform within ±1/√size.
    pub fn new(inputs: usize, size: usize, initializer: &mut Initializer) -> Result<Self> {
        let bound = (size as f32).sqrt().recip();
        Ok(Self {
            layout: OwnLayout,
            weight_ih_l0: initializer.uniform([inputs, 4 * size], bound)?,
            weight_hh_l0: initializer.uniform([size, 4 * size], bound)?,
            bias_ih_l0: initializer.uniform([4 * size], bound)?,
            bias_hh_l0: initializer.uniform([4 * size], bound)?,
        })
    }

    /// S: a state is `h`, then `c`.
    pub fn state_size(&self) -> usize {
        2 * self.weight_hh_l0.dims()[0]
    }

    /// Runs `B` sequences from `state` `[B, S]` over `input` `[T·B, inputs]`, with time first. Gives each step's `h`,
    /// `[T·B, size]`, and the last state. No gradient passes through either state.
    pub fn forward(&self, input: Tensor<2>, state: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        let ([rows, _], [sequences, state_size]) = (input.dims(), state.dims());
        let sums = dense(input, self.weight_ih_l0.val(), Some(self.bias_ih_l0.val()), Activation::Identity);
        let states = lstm(sums, self.weight_hh_l0.val(), self.bias_hh_l0.val(), state);
        let last = states.clone().without_autodiff().narrow(0, rows - sequences, sequences);
        (states.narrow(1, 0, state_size / 2), last)
    }

    /// Each step's `h`, `[N, size]`, over `B` sequences of these `lengths`, whose steps come one sequence after another
    /// in `input` `[N, inputs]`.
    pub(crate) fn unroll(&self, input: Tensor<2>, state: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        let sequences = lengths.len();
        let longest = lengths.iter().copied().max().unwrap_or(0);
        // Padding repeats the first row. Nothing that follows from it is used.
        let mut row_at_place = vec![0.0; longest * sequences];
        let mut place_of_row = Vec::new();
        for (sequence, &length) in lengths.iter().enumerate() {
            for place in (0..length).map(|step| step * sequences + sequence) {
                row_at_place[place] = place_of_row.len() as f32;
                place_of_row.push(place as f32);
            }
        }
        let device = state.device().without_autodiff();
        let indices = |indices: &[f32]| tensor(indices, [indices.len()], &device).int();
        let (padded, _) = self.forward(input.select(0, indices(&row_at_place)), state);
        padded.select(0, indices(&place_of_row))
    }
}

#[cfg(test)]
mod tests {
    use rlburn_core::Seed;

    use super::*;
    use crate::{Device, Init, values};

    #[test]
    fn sequences_of_any_lengths_give_what_each_gives_alone() {
        let cpu = Device::flex();
        let lstm = Lstm::new(1, 2, &mut Initializer::new(Init::Pytorch, Seed::new(0), &cpu)).unwrap();
        let input = tensor(&[1.0, -2.0, 3.0, 0.5, -1.0, 2.0], [6, 1], &cpu);
        let state = tensor(&[0.1, 0.2, 0.3, 0.4, 0.0, 0.0, 0.0, 0.0, -0.5, 0.6, -0.7, 0.8], [3, 4], &cpu);
        let alone = [(0, 0, 2), (1, 2, 1), (2, 3, 3)].map(|(sequence, start, length)| {
            values(lstm.forward(input.clone().narrow(0, start, length), state.clone().narrow(0, sequence, 1)).0)
        });
        assert_eq!(values(lstm.unroll(input, state, &[2, 1, 3])), alone.concat());
    }
}
