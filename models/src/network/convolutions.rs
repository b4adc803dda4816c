//! A stack of convolutions as a network by itself, to be loaded and calibrated.

use rlburn_core::{Result, StateReader, StateWriter, Values};

use super::{Network, counting_activations};
use crate::{ConvStack, StateDict};

/// By itself, it has the keys that it has in rlpyt's DQN.
impl Network for ConvStack {
    fn key(&self, path: &str) -> String {
        format!("conv.{}", path.split('.').map(counting_activations).collect::<Vec<_>>().join("."))
    }

    /// If the input is centred, centres it on the median pixel. In a game, that is the background.
    fn calibrate(&mut self, observations: Values<'_>) {
        let pixels = observations.as_bytes();
        if let (Some(centre), false) = (&mut self.centre, pixels.is_empty() || self.frozen) {
            *centre = *pixels.to_vec().select_nth_unstable(pixels.len() / 2).1;
        }
    }

    fn convolutions_mut(&mut self) -> Vec<&mut ConvStack> {
        vec![self]
    }

    fn export(&self) -> StateDict {
        let mut tensors = StateDict::of(self);
        self.fold_centre(&mut tensors);
        tensors
    }

    /// Such weights are for plain pixels, so the input is no longer centred.
    fn import(&mut self, tensors: &StateDict) -> Result<()> {
        tensors.load_into(self).map(|()| self.centre = None)
    }

    fn save_constants(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&self.centre)
    }

    fn restore_constants(&mut self, state: &mut StateReader) -> Result<()> {
        state.value().map(|centre| self.centre = centre)
    }
}
