//! Networks from an observation to some numbers: policies, values, terminations.

use std::sync::Arc;

use rlburn_core::settings::Table;
use rlburn_core::{EnvSpec, Error, Result, Seed, Space};

use crate::burn::module::{Module, ModuleDisplay};
use crate::head::Head;
use crate::network::counting_activations;
use crate::torso::stage::TorsoStage;
use crate::{
    ConvStack, Device, ModelBuilder, ModelConfig, Network, Observation, Precision, Role, StateDict, Tensor, burn,
};

/// A network with no memory and no noise. Agents that have several networks are made of these.
pub trait FeedForward: Network + ModuleDisplay {
    /// `[N, outputs]`. If its [`Role`] has inputs beside the observation, those are `extra`, `[N, inputs]`.
    fn forward(&self, observation: &Observation, extra: Option<Tensor<2>>) -> Tensor<2>;
}

impl ModelConfig {
    /// [`ModelBuilder::for_roles`] with the standard torso, for an observation that has no further parts.
    pub fn builder(&self, observation: &Space, device: &Device) -> impl Fn(Role, Seed) -> Result<PlainModel> {
        let model = ModelBuilder::new(self.clone());
        let spec = EnvSpec::new("the environment", observation.clone(), Space::Discrete { count: 1 });
        move |role, seed| model.for_roles(&spec, device)(role, seed)
    }
}

impl ModelBuilder {
    /// What initialises the networks of an agent that has several, for environments like `spec`. It checks the
    /// settings each time.
    pub fn for_roles(&self, spec: &EnvSpec, device: &Device) -> impl Fn(Role, Seed) -> Result<PlainModel> {
        let config = &self.config;
        move |role, seed| {
            config.check_is_not_for_dqn()?;
            if config.recurrent {
                let problem = "must be false for this algorithm: it is for `r2d1`, `ppo` and `a2c`";
                return Err(Error::setting("model.recurrent", problem));
            }
            let (stage, mut initializer) = self.start(spec, seed, device)?;
            let head = Head::for_role(config, role, stage.width(), &mut initializer)?;
            Ok(PlainModel { stage, head, config: config.clone().into() })
        }
    }
}

/// A torso, and then dense layers. Built by [`ModelBuilder::for_roles`].
#[derive(Module, Debug)]
pub struct PlainModel {
    stage: TorsoStage,
    head: Head,
    #[module(skip)]
    config: Arc<ModelConfig>,
}

impl FeedForward for PlainModel {
    fn forward(&self, observation: &Observation, extra: Option<Tensor<2>>) -> Tensor<2> {
        let mut features = self.stage.forward(observation).all;
        if let Some(extra) = extra {
            features = Tensor::cat(vec![features, extra], 1);
        }
        self.head.forward(features, &mut None)
    }
}

/// The name in files of the parameter at `path` in a network that has a [`Role`].
pub(crate) fn key(path: &str) -> String {
    TorsoStage::key(path, |path| {
        let parts = path.split('.').filter(|part| !["Plain", "Dueling"].contains(part));
        parts.map(counting_activations).collect::<Vec<_>>().join(".")
    })
}

/// Its keys are those of rlpyt's DQN: `conv.conv.0.weight`, `head.model.0.weight`, ….
impl Network for PlainModel {
    fn key(&self, path: &str) -> String {
        key(path)
    }

    fn settings(&self) -> Table {
        self.stage.settings(&self.config)
    }

    fn precision(&self) -> Option<Precision> {
        Some(self.config.precision)
    }

    fn convolutions_mut(&mut self) -> Vec<&mut ConvStack> {
        self.stage.conv.iter_mut().collect()
    }

    fn export(&self) -> StateDict {
        self.stage.exported(StateDict::of(self))
    }

    fn import(&mut self, tensors: &StateDict) -> Result<()> {
        tensors.load_into(self).map(|()| self.stage.stop_centring())
    }
}
