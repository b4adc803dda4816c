//! A policy's networks, and the standard deviation of its continuous actions, which depends on no observation.

use std::ops::Range;

use rlburn_core::settings::Table;
use rlburn_core::{Error, Result, StateReader, StateWriter, Values};

use crate::burn::module::{Module, ModuleDisplay, Param};
use crate::{ConvStack, Network, Precision, StateDict, Tensor, burn, parameters};

/// Networks and a table of `ln σ`, which one optimizer trains together.
#[derive(Module, Debug)]
pub struct PolicyNetwork<N> {
    /// The first gives the policy.
    pub networks: Vec<N>,
    /// `[policies, dimensions]`, if the actions are continuous.
    pub log_std: Option<Param<Tensor<2>>>,
}

const LOG_STD: &str = "log_std";

/// Its keys are `log_std`, and those of the list of networks.
impl<N: Network + ModuleDisplay> Network for PolicyNetwork<N> {
    fn key(&self, path: &str) -> String {
        path.strip_prefix("networks.").map_or(path.into(), |path| self.networks.key(path))
    }

    fn settings(&self) -> Table {
        self.networks.settings()
    }

    fn calibrate(&mut self, observations: Values<'_>) {
        self.networks.calibrate(observations);
    }

    fn precision(&self) -> Option<Precision> {
        self.networks.precision()
    }

    fn convolutions_mut(&mut self) -> Vec<&mut ConvStack> {
        self.networks.convolutions_mut()
    }

    fn export(&self) -> StateDict {
        let mut tensors = self.networks.export();
        tensors.entries.extend(StateDict::of(&self.std_only()).entries);
        tensors
    }

    fn import(&mut self, tensors: &StateDict) -> Result<()> {
        let (entries, mut std_only) = (tensors.entries.iter().filter(|entry| entry.key == LOG_STD), self.std_only());
        StateDict { entries: entries.cloned().collect() }
            .load_into(&mut std_only)
            .map_err(|error| Error::Invalid(format!("the policy is for other actions: {error}")))?;
        self.networks.import(tensors).map(|()| self.log_std = std_only.log_std)
    }

    fn save_constants(&self, state: &mut StateWriter) -> Result<()> {
        self.networks.save_constants(state)
    }

    fn restore_constants(&mut self, state: &mut StateReader) -> Result<()> {
        self.networks.restore_constants(state)
    }
}

impl<N: Network + ModuleDisplay> PolicyNetwork<N> {
    /// Which of its parameters, in the order of their gradients, are those of network number `index`.
    pub fn parameters_of(&self, index: usize) -> Option<Range<usize>> {
        let count = |network: &N| parameters::list(network).len();
        let (len, start) = (count(self.networks.get(index)?), self.networks[..index].iter().map(count).sum());
        Some(start..start + len)
    }

    /// The table alone.
    fn std_only(&self) -> Self {
        Self { networks: Vec::new(), log_std: self.log_std.clone() }
    }
}
