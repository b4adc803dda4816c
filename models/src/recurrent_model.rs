//! A policy or a value that remembers its episode.

use std::sync::Arc;

use rlburn_core::settings::Table;
use rlburn_core::{EnvSpec, Result, Seed};

use crate::burn::module::Module;
use crate::head::Head;
use crate::torso::stage::TorsoStage;
use crate::{
    ConvStack, Device, Lstm, Mlp, ModelBuilder, ModelConfig, Network, Observation, Precision, Role, StateDict, Tensor,
    burn, feed_forward,
};

impl ModelBuilder {
    /// As [`for_roles`](Self::for_roles), for networks with an LSTM.
    pub fn recurrent_for_roles(
        &self,
        spec: &EnvSpec,
        device: &Device,
    ) -> impl Fn(Role, Seed) -> Result<RecurrentModel> {
        let config = &self.config;
        move |role, seed| {
            config.check_is_not_for_dqn()?;
            let (stage, mut initializer) = self.start(spec, seed, device)?;
            let fc = Mlp::new(stage.width(), &[config.fc_size], &mut initializer)?;
            let lstm = Lstm::new(config.fc_size, config.lstm_size, &mut initializer)?;
            let head = Head::for_role(config, role, config.lstm_size, &mut initializer)?;
            Ok(RecurrentModel { stage, fc, lstm, head, config: config.clone().recurrent(true).into() })
        }
    }
}

/// A torso, a dense layer, an LSTM and then dense layers. Built by [`ModelBuilder::recurrent_for_roles`].
#[derive(Module, Debug)]
pub struct RecurrentModel {
    stage: TorsoStage,
    fc: Mlp,
    lstm: Lstm,
    head: Head,
    #[module(skip)]
    config: Arc<ModelConfig>,
}

impl RecurrentModel {
    /// S, the floats in its recurrent state. An episode starts from zeros.
    pub fn state_size(&self) -> usize {
        self.lstm.state_size()
    }

    /// One step from each `state` `[N, S]`: the outputs `[N, outputs]`, and the next state.
    pub fn step(&self, observation: &Observation, state: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        let (hidden, next_state) = self.lstm.forward(self.features(observation), state);
        (self.head.forward(hidden, &mut None), next_state)
    }

    /// The outputs `[N, outputs]` over `B` sequences of these `lengths`, whose steps come one sequence after another.
    /// Each starts from its row of `state` `[B, S]`.
    pub fn unroll(&self, observation: &Observation, state: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        self.head.forward(self.lstm.unroll(self.features(observation), state, lengths), &mut None)
    }

    fn features(&self, observation: &Observation) -> Tensor<2> {
        self.fc.forward(self.stage.forward(observation).all)
    }
}

/// Its keys are a [`PlainModel`](crate::PlainModel)'s, and `fc.model.0.weight`, `lstm.weight_ih_l0`, ….
impl Network for RecurrentModel {
    fn key(&self, path: &str) -> String {
        feed_forward::key(path)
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
