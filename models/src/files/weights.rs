//! `model.safetensors`: an agent's weights, with the settings that it takes to play them.

use std::path::Path;

use rlburn_core::settings::Table;
use rlburn_core::{EnvSpec, Error, Result, Space};
use serde::{Deserialize, Serialize};

use super::spaces::SpacesV2;
use crate::{ModelConfig, Observation, StateDict, WeightsFile};

/// The newest format. A file has version 1 unless it needs [`SpacesV2`].
pub(super) const FORMAT_VERSION: u64 = 2;

/// All that acting needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Weights {
    pub(super) format_version: u64,
    /// The kind of agent, such as `dqn`.
    pub kind: String,
    /// The environment steps that it was trained for.
    pub steps: u64,
    /// The network's settings.
    pub model: Table,
    /// The agent's settings.
    pub agent: Table,
    /// Where it was trained.
    pub env: EnvDescription,
    /// The network's tensors.
    #[serde(skip)]
    pub tensors: StateDict,
}

/// An environment, as a file of weights records it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EnvDescription {
    /// Such as `atari:pong`.
    pub id: String,
    /// Its settings, preprocessing included.
    pub settings: Table,
    /// The shape of one observation.
    pub observation_shape: Vec<usize>,
    /// If an observation is one of several choices, how many there are.
    pub observation_choices: Option<usize>,
    /// The number of discrete actions, or the length of a continuous one.
    pub actions: usize,
    /// What each action means, where actions have names.
    pub action_names: Vec<String>,
    /// The least and the greatest value of each element of a continuous action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action_bounds: Option<[Vec<f32>; 2]>,
    /// What the fields above cannot say, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) spaces: Option<SpacesV2>,
}

impl EnvDescription {
    /// The spec that its weights were built for, as far as they depend on it.
    #[doc(hidden)]
    pub fn spec(&self) -> EnvSpec {
        let mut spec = EnvSpec::new(&self.id, self.observation(), self.action());
        spec.action_names.clone_from(&self.action_names);
        match &self.spaces {
            Some(spaces) => spaces.declare_columns(spec),
            None => spec,
        }
    }

    pub(super) fn format_version(&self) -> u64 {
        if self.spaces.is_some() { 2 } else { 1 }
    }

    /// Its actions.
    pub fn action(&self) -> Space {
        let discrete =
            self.spaces.as_ref().and_then(SpacesV2::action).unwrap_or(Space::Discrete { count: self.actions });
        self.action_bounds.clone().map_or(discrete, |[low, high]| Space::Continuous { low, high })
    }

    /// A space whose members have the shape and the type of its observations.
    pub fn observation(&self) -> Space {
        if let Some(spaces) = &self.spaces {
            return spaces.observation();
        }
        match (self.observation_choices, &self.observation_shape[..]) {
            (Some(count), _) => Space::Discrete { count },
            (None, &[frames, height, width]) => Space::Image { frames, channels: 1, height, width },
            (None, shape) => Space::symmetric(&vec![f32::INFINITY; shape.iter().product()]),
        }
    }
}

impl Weights {
    /// The exported `tensors` that an agent of this `kind` plays environments like `spec` with, and the settings of
    /// that agent and of its model.
    pub fn new(kind: &str, [agent, model]: [Table; 2], tensors: StateDict, spec: &EnvSpec) -> Self {
        let env = EnvDescription {
            id: spec.id.clone(),
            settings: spec.settings.clone(),
            observation_shape: spec.observation.shape(),
            observation_choices: if let Space::Discrete { count } = spec.observation { Some(count) } else { None },
            actions: Observation::width(&spec.action),
            action_names: spec.action_names.clone(),
            action_bounds: match &spec.action {
                Space::Continuous { low, high } => Some([low.clone(), high.clone()]),
                _ => None,
            },
            spaces: SpacesV2::of(spec),
        };
        let model = ModelConfig::stored_settings(model);
        Self { format_version: env.format_version(), kind: kind.into(), steps: 0, model, agent, env, tensors }
    }

    /// Refuses an environment that shows other observations, or whose actions mean something else.
    pub fn check_fits(&self, spec: &EnvSpec) -> Result<()> {
        let refuse = |what: &str, trained: String, offered: String| {
            let (trained_on, id) = (&self.env.id, &spec.id);
            Err(Error::Invalid(format!(
                "these weights are for {trained_on}, with {what} {trained}; {id} has {offered}"
            )))
        };
        let (shape, names) = (&self.env.observation_shape, &self.env.action_names);
        if *shape != spec.observation.shape() {
            return refuse("observations of shape", format!("{shape:?}"), format!("{:?}", spec.observation.shape()));
        }
        let trained = self.env.spec();
        if !SpacesV2::shows_all_of(spec, &trained) {
            return refuse("observations of", trained.describe_observation(), spec.describe_observation());
        }
        if *names != spec.action_names {
            return refuse("the actions", format!("{names:?}"), format!("{:?}", spec.action_names));
        }
        if self.env.action() != spec.action {
            return refuse("the actions", format!("{:?}", self.env.action()), format!("{:?}", spec.action));
        }
        Ok(())
    }

    /// Reads a file that rlburn wrote. [`WeightsFile`] reads those of other programs too, and
    /// [tells](WeightsFile::warning) whether a file is damaged.
    pub fn read(path: &Path) -> Result<Self> {
        let file = WeightsFile::read(path)?;
        let foreign = || file.refusal("rlburn did not write this file, so it does not say what it is for");
        let own = file.own().ok_or_else(foreign)?.clone();
        Ok(Self { tensors: file.tensors, ..own })
    }
}
