//! A network's memory.

use rlburn_core::Result;
use rlburn_kernels::{dense, lstm};

use crate::burn::module::{Module, Param};
use crate::layout::OwnLayout;
use crate::{Activation, Initializer, Tensor, burn};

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
}
