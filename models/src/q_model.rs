//! The Q-network: a torso, an LSTM if it is recurrent, and a head.

use std::sync::Arc;

use rlburn_core::settings::Table;
use rlburn_core::{EnvSpec, Error, Result, Seed, Space};

use crate::burn::module::Module;
use crate::head::Head;
use crate::network::counting_activations;
use crate::quantiles::LevelEmbedding;
use crate::torso::stage::{Features, TorsoStage};
use crate::{
    ConvStack, Device, History, Lstm, Mlp, ModelBuilder, ModelConfig, Network, Precision, QInput, QNetwork, QOutput,
    Quantiles, StateDict, Support, Tensor, burn,
};

impl ModelConfig {
    /// Checks the settings, and initialises a Q-network with the standard torso, for environments like `spec`.
    pub fn init_q(&self, spec: &EnvSpec, seed: Seed, device: &Device) -> Result<QModel> {
        ModelBuilder::new(self.clone()).init_q(spec, seed, device)
    }
}

impl ModelBuilder {
    /// Checks the settings, and initialises a Q-network for environments like `spec`.
    pub fn init_q(&self, spec: &EnvSpec, seed: Seed, device: &Device) -> Result<QModel> {
        let Space::Discrete { count: actions } = spec.action else {
            let problem = format!("a Q-network needs discrete actions, but {} takes {}", spec.id, spec.action);
            return Err(Error::Invalid(problem));
        };
        let config = &self.config;
        let support = config.categorical.then(|| Support::new(config.atoms, config.v_min, config.v_max)).transpose()?;
        let (stage, mut initializer) = self.start(spec, seed, device)?;

        let mut width = stage.width();
        let mut fc = None;
        let mut lstm = None;
        if config.recurrent {
            fc = Some(Mlp::new(width, &[config.fc_size], &mut initializer)?);
            lstm = Some(Lstm::new(config.fc_size + actions + 1, config.lstm_size, &mut initializer)?);
            width = config.lstm_size;
        }
        let embed = || LevelEmbedding::new(config.quantiles, config.cosines, width, &mut initializer);
        let level_embedding = config.implicit_quantiles.then(embed).transpose()?;
        let outputs_per_action = match support {
            Some(support) => support.atoms,
            None if config.implicit_quantiles => 1,
            None => config.quantiles.max(1),
        };
        initializer.noise_scale = config.noisy.then_some(config.noise_scale as f32);
        let head = Head::new(config, width, [actions, outputs_per_action], &mut initializer)?;
        let origin = Origin { builder: self.clone(), spec: spec.clone() }.into();
        Ok(QModel { stage, fc, lstm, level_embedding, head, actions, support, origin })
    }
}

/// rlpyt's Atari DQN, categorical DQN and R2D1 models, their like for vectors, and those of quantiles.
/// Built by [`ModelConfig::init_q`].
#[derive(Module, Debug)]
pub struct QModel {
    stage: TorsoStage,
    /// The dense layer before the LSTM.
    fc: Option<Mlp>,
    lstm: Option<Lstm>,
    level_embedding: Option<LevelEmbedding>,
    head: Head,
    actions: usize,
    #[module(skip)]
    support: Option<Support>,
    #[module(skip)]
    origin: Arc<Origin>,
}

/// What builds a network like it.
#[derive(Debug)]
struct Origin {
    builder: ModelBuilder,
    spec: EnvSpec,
}

impl QModel {
    fn config(&self) -> &ModelConfig {
        &self.origin.builder.config
    }

    /// What the head makes of `features`.
    fn values(&self, features: Tensor<2>, noise: Option<Seed>) -> QOutput {
        let head = |features| self.head.forward(features, &mut noise.filter(|_| self.config().noisy).map(Seed::rng));
        if let Some(embedding) = &self.level_embedding {
            return embedding.quantiles(features, noise, head).into();
        }
        let [rows, _] = features.dims();
        let outputs = head(features);
        match (self.support, self.quantiles()) {
            (Some(support), _) => support.output(outputs),
            (None, 0) => outputs.into(),
            (None, count) => Quantiles::new(outputs.reshape([rows, self.actions, count]), None).into(),
        }
    }

    /// The LSTM's output at each step, and its last state.
    fn remember(&self, lstm: &Lstm, features: Tensor<2>, history: Option<&History>) -> (Tensor<2>, Tensor<2>) {
        let device = features.device().without_autodiff();
        let start = || History::start(features.dims()[0], self.actions, lstm.state_size(), &device);
        let History { previous, state } = history.cloned().unwrap_or_else(start);
        let features = self.fc.iter().fold(features, |features, fc| fc.forward(features));
        lstm.forward(Tensor::cat(vec![features, previous], 1), state)
    }

    /// The name of the parameter at `path` in rlpyt or, if `as_ul`, in rlpyt/ul, which calls a plain head `q_mlp`.
    fn rlpyt_key(&self, path: &str, as_ul: bool) -> String {
        let sees_images = self.stage.conv.is_some();
        let is_recurrent = self.lstm.is_some();
        let rename = |(depth, part): (usize, &str)| match (depth, part) {
            (0, "conv") if is_recurrent => Some("conv.conv".into()),
            (0, "fc") if sees_images => Some("conv.head".into()),
            // Its MLP is a head with nothing around it.
            (0, "head") if !sees_images && !is_recurrent => None,
            (0, "head") if as_ul => Some("q_mlp".into()),
            (1, "Plain") if self.support.is_some() => Some("mlp".into()),
            (1, "Plain" | "Dueling") => None,
            _ => Some(counting_activations(part)),
        };
        TorsoStage::key(path, |path| path.split('.').enumerate().filter_map(rename).collect::<Vec<String>>().join("."))
    }
}

impl QNetwork for QModel {
    fn forward(&self, input: QInput<'_>) -> QOutput {
        let Features { all: features, latent } = self.stage.forward(input.observation);
        let (features, state) = match &self.lstm {
            Some(lstm) => {
                let (features, state) = self.remember(lstm, features, input.history);
                (features, Some(state))
            }
            None => (features, None),
        };
        QOutput { state, latent, ..self.values(features, input.noise) }
    }

    fn support(&self) -> Option<Support> {
        self.support
    }

    fn quantiles(&self) -> usize {
        self.config().quantiles
    }

    fn state_size(&self) -> usize {
        self.lstm.as_ref().map_or(0, Lstm::state_size)
    }

    fn latent_shape(&self) -> Option<Vec<usize>> {
        self.stage.conv.as_ref().map(|conv| conv.output_shape().to_vec())
    }

    fn has_frozen_torso(&self) -> bool {
        self.config().stop_conv_grad
    }

    fn note_latents(&mut self, latents: Tensor<2>) {
        self.stage.conv_rms.iter_mut().for_each(|normalizer| normalizer.note(latents.clone()));
    }

    fn shrunk_and_perturbed(&self, seed: Seed, perturbation: f64) -> Result<Self> {
        let Origin { builder, spec } = &*self.origin;
        let fresh = builder.init_q(spec, seed, &self.devices()[0])?;
        let mut stage = self.stage.clone();
        stage.perturb(&fresh.stage, perturbation);
        if self.has_frozen_torso() {
            stage.conv = self.stage.conv.clone();
        }
        Ok(Self { stage, ..fresh })
    }

    fn obstacle_to_graphs(&self) -> Option<&'static str> {
        let obstacles = [
            (self.config().noisy, "`model.noisy`"),
            (self.config().normalize_conv_out, "`model.normalize_conv_out`"),
            (self.quantiles() > 0, "`model.quantiles`"),
            (self.stage.is_custom(), "another torso than the standard one"),
        ];
        obstacles.into_iter().find_map(|(is_there, obstacle)| is_there.then_some(obstacle))
    }
}

impl Network for QModel {
    /// Only rlpyt/ul has a network that normalises.
    fn key(&self, path: &str) -> String {
        let ModelConfig { normalize_conv_out, dueling, categorical, recurrent, .. } = *self.config();
        self.rlpyt_key(path, normalize_conv_out && !(dueling || categorical || recurrent))
    }

    fn settings(&self) -> Table {
        self.stage.settings(self.config())
    }

    fn precision(&self) -> Option<Precision> {
        Some(self.config().precision)
    }

    fn convolutions_mut(&mut self) -> Vec<&mut ConvStack> {
        self.stage.conv.iter_mut().collect()
    }

    fn export(&self) -> StateDict {
        self.stage.exported(StateDict::of(self))
    }

    fn import(&mut self, tensors: &StateDict) -> Result<()> {
        let as_ul = tensors.entries.iter().any(|entry| entry.key.starts_with("q_mlp."));
        tensors.load_by(self, |network, path| network.rlpyt_key(path, as_ul))?;
        self.stage.stop_centring();
        Ok(())
    }
}
