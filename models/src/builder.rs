//! A network's settings, and the torso that it is to have.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rlburn_core::settings::Table;
use rlburn_core::{EnvSpec, Error, Result, Seed};

use crate::torso::erased::AnyTorso;
use crate::torso::stage::TorsoStage;
use crate::{Device, Initializer, ModelConfig, Torso, burn_layers};

type BuildTorso = dyn Fn(&EnvSpec, &mut Initializer, Seed) -> Result<AnyTorso> + Send + Sync;

/// Builds networks of a torso and a head, for any agent: [`init_q`](Self::init_q) for DQN's, and
/// [`for_roles`](Self::for_roles) for the others.
#[derive(Clone)]
pub struct ModelBuilder {
    pub(crate) config: ModelConfig,
    torso: Option<Arc<BuildTorso>>,
}

impl ModelBuilder {
    /// Networks with the standard torso: convolutions for each image, and nothing for vectors and choices.
    pub fn new(config: ModelConfig) -> Self {
        Self { config, torso: None }
    }

    /// Has `build` make each network's torso. The settings of the standard one's convolutions then mean nothing.
    ///
    /// Files of weights record its `name` and `settings`, as `torso` and `torso_settings` among those of the model.
    #[must_use]
    pub fn with_torso<T: Torso>(
        self,
        name: &str,
        settings: Table,
        build: impl Fn(&EnvSpec, &mut Initializer) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        let recorded = Table::from_iter([("torso".into(), name.into()), ("torso_settings".into(), settings.into())]);
        let build = move |spec: &EnvSpec, initializer: &mut Initializer, seed: Seed| {
            let torso = build(spec, initializer)?;
            burn_layers::initialise(&torso, seed);
            Ok(AnyTorso::new(torso, recorded.clone()))
        };
        Self { torso: Some(Arc::new(build)), ..self }
    }

    /// Checks the settings, and initialises a torso. Gives it with what is to initialise the rest of its network.
    pub(crate) fn start(&self, spec: &EnvSpec, seed: Seed, device: &Device) -> Result<(TorsoStage, Initializer)> {
        let mut initializer = self.config.initializer(&spec.observation, seed, device)?;
        spec.check()?;
        let device = &device.clone().without_autodiff();
        let stage = match &self.torso {
            Some(build) => {
                // burn's operations and our layers panic at a tensor of the wrong shape.
                let try_out = || TorsoStage::custom(build(spec, &mut initializer, seed)?, &self.config, spec, device);
                catch_unwind(AssertUnwindSafe(try_out)).map_err(|panic| {
                    let observations = spec.describe_observation();
                    Error::Invalid(format!(
                        "the torso was built and tried on {observations}, and {}",
                        Error::panic(&*panic)
                    ))
                })??
            }
            None => TorsoStage::standard(&self.config, spec, &mut initializer, device)?,
        };
        Ok((stage, initializer))
    }
}

impl fmt::Debug for ModelBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ModelBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}
