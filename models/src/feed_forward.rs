//! Networks from an observation to some numbers: policies, values, terminations.

use std::sync::Arc;

use rlburn_core::settings::Table;
use rlburn_core::{Error, Result, Seed, Space};

use crate::burn::module::{Module, ModuleDisplay};
use crate::head::Head;
use crate::{ConvStack, Device, ModelConfig, Network, Observation, Precision, StateDict, Tensor, burn};

/// A network with no memory and no noise. Agents that have several networks are made of these.
pub trait FeedForward: Network + ModuleDisplay {
    /// `[N, outputs]`. If its [`Role`] has inputs beside the observation, those are `extra`, `[N, inputs]`.
    fn forward(&self, observation: &Observation, extra: Option<Tensor<2>>) -> Tensor<2>;
}

/// What an agent wants of one of its networks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Role {
    /// The width of its output.
    pub outputs: usize,
    /// The width of what it is shown beside the observation, such as an action.
    pub extra_inputs: usize,
    /// Whether each output is the value of one action or option, so that a dueling head suits it.
    pub values_choices: bool,
}

impl Role {
    /// A network with this many outputs.
    pub fn new(outputs: usize) -> Self {
        Self { outputs, extra_inputs: 0, values_choices: false }
    }

    /// One that values each of some actions or options.
    pub fn valuing(choices: usize) -> Self {
        Self { values_choices: true, ..Self::new(choices) }
    }

    /// Shows it this many more inputs.
    #[must_use]
    pub fn with_extra_inputs(self, extra_inputs: usize) -> Self {
        Self { extra_inputs, ..self }
    }
}

impl ModelConfig {
    /// What draws the networks of an agent that has several. It checks the settings each time.
    pub fn builder(&self, observation: &Space, device: &Device) -> impl Fn(Role, Seed) -> Result<PlainModel> {
        move |role, seed| {
            let only_for_dqn = [
                ("model.categorical", self.categorical),
                ("model.noisy", self.noisy),
                ("model.recurrent", self.recurrent),
                ("model.normalize_conv_out", self.normalize_conv_out),
            ];
            if let Some((name, _)) = only_for_dqn.into_iter().find(|(_, is_set)| *is_set) {
                let users = match name {
                    "model.recurrent" => "`r2d1`",
                    "model.categorical" => "`dqn`",
                    _ => "`dqn` and `r2d1`",
                };
                return Err(Error::setting(name, format!("must be false for this algorithm: it is for {users}")));
            }
            let initializer = &mut self.initializer(observation, seed, device)?;
            let conv = self.init_conv(observation, initializer)?;
            let inputs = conv.as_ref().map_or(Observation::width(observation), ConvStack::width) + role.extra_inputs;
            let shape = self.clone().dueling(self.dueling && role.values_choices);
            Ok(PlainModel {
                conv,
                head: Head::new(&shape, inputs, [role.outputs, 1], initializer)?,
                config: self.clone().into(),
            })
        }
    }
}

/// Convolutions if it sees images, and then dense layers. Built by [`ModelConfig::builder`].
#[derive(Module, Debug)]
pub struct PlainModel {
    conv: Option<ConvStack>,
    head: Head,
    #[module(skip)]
    config: Arc<ModelConfig>,
}

impl FeedForward for PlainModel {
    fn forward(&self, observation: &Observation, extra: Option<Tensor<2>>) -> Tensor<2> {
        let features = match (&self.conv, observation) {
            (Some(conv), Observation::Pixels(pixels)) => conv.forward(pixels),
            _ => observation.vectors(),
        };
        let inputs = extra.into_iter().fold(features, |features, extra| Tensor::cat(vec![features, extra], 1));
        self.head.forward(inputs, &mut None)
    }
}

/// Its keys are those of rlpyt's DQN: `conv.conv.0.weight`, `head.model.0.weight`, ….
impl Network for PlainModel {
    fn key(&self, path: &str) -> String {
        let parts = path.split('.').filter(|part| !["Plain", "Dueling"].contains(part));
        parts.map(crate::network::counting_activations).collect::<Vec<_>>().join(".")
    }

    fn settings(&self) -> Table {
        self.config.as_exported()
    }

    fn precision(&self) -> Option<Precision> {
        Some(self.config.precision)
    }

    fn convolutions_mut(&mut self) -> Vec<&mut ConvStack> {
        self.conv.iter_mut().collect()
    }

    fn export(&self) -> StateDict {
        let mut tensors = StateDict::of(self);
        self.conv.iter().for_each(|conv| conv.fold_centre(&mut tensors));
        tensors
    }

    fn import(&mut self, tensors: &StateDict) -> Result<()> {
        tensors.load_into(self).map(|()| self.conv.iter_mut().for_each(|conv| conv.centre = None))
    }
}
