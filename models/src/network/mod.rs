//! What agents need of a network.

mod convolutions;
mod tensors;

use rlburn_core::settings::Table;
use rlburn_core::{Result, StateReader, StateWriter, Values};

use crate::burn::module::Module;
use crate::{ConvStack, Precision, StateDict};

/// A burn module that can be saved and exported. Every method has a default, so `impl Network for MyNet {}` is enough.
pub trait Network: Module + 'static {
    /// The name in files of the parameter at `path`, which is the names of the fields that lead to it, joined by dots.
    fn key(&self, path: &str) -> String {
        path.into()
    }

    /// The settings that build a network into which [`export`](Self::export)'s tensors fit.
    fn settings(&self) -> Table {
        Table::new()
    }

    /// What it multiplies in, if it can tell. A run is not resumed in another precision, though weights load in any.
    #[doc(hidden)]
    fn precision(&self) -> Option<Precision> {
        None
    }

    /// Fits constants of the network to some typical observations. It is called once, before the first update.
    fn calibrate(&mut self, observations: Values<'_>) {
        self.convolutions_mut().into_iter().for_each(|conv| conv.calibrate(observations));
    }

    /// Its stacks of convolutions, for pretrained ones to be loaded into. By default, its constants are theirs.
    fn convolutions_mut(&mut self) -> Vec<&mut ConvStack> {
        Vec::new()
    }

    /// The weights, as PyTorch would hold them.
    fn export(&self) -> StateDict {
        StateDict::of(self)
    }

    /// Takes weights like those that `export` gives. If any is missing, left over or of another shape, nothing changes.
    fn import(&mut self, tensors: &StateDict) -> Result<()> {
        tensors.load_into(self)
    }

    /// Saves whatever can change and is not a parameter, such as what `calibrate` sets.
    fn save_constants(&self, state: &mut StateWriter) -> Result<()> {
        self.clone().convolutions_mut().into_iter().try_for_each(|conv| conv.save_constants(state))
    }

    /// Reads that back.
    fn restore_constants(&mut self, state: &mut StateReader) -> Result<()> {
        self.convolutions_mut().into_iter().try_for_each(|conv| conv.restore_constants(state))
    }

    /// Saves the network exactly, for a checkpoint.
    fn save_state(&self, state: &mut StateWriter) -> Result<()> {
        state.section("network", 2)?;
        state.settings(&training_settings(self))?;
        StateDict::of(self).write(state)?;
        self.save_constants(state)
    }

    /// Reads that back.
    fn restore_state(&mut self, state: &mut StateReader) -> Result<()> {
        let version = state.section("network", 2)?;
        state.settings("model", &training_settings(self))?;
        let tensors = StateDict::read(state)?;
        if version == 1 { tensors.upgraded(self) } else { tensors }.load_into(self)?;
        self.restore_constants(state)
    }
}

fn training_settings(network: &impl Network) -> Table {
    let mut settings = network.settings();
    if let Some(precision) = network.precision() {
        settings.insert("precision".into(), serde_json::json!(precision));
    }
    settings
}

/// One part of a key. If it is a layer's index, it becomes that in a PyTorch `Sequential`, which counts each ReLU too.
pub(crate) fn counting_activations(part: &str) -> String {
    part.parse::<usize>().map_or(part.into(), |layer| (2 * layer).to_string())
}
