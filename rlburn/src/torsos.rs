//! From the tables `[model]` and `[torso]` to what builds networks.

use std::sync::Arc;

use rlburn_core::settings::to_table;
use rlburn_core::{EnvSpec, Error, Result};
use rlburn_models::{ImpalaConfig, Initializer, ModelBuilder, ModelConfig, StateDict, Torso, Weights};

use crate::named::Named;
use crate::settings::{PartSettings, Settings};

/// The torso that `model.torso` names by default.
pub(crate) const STANDARD: &str = "standard";

pub(crate) const IMPALA: &str = "impala";

type Take = Arc<dyn Fn(&mut Settings, ModelBuilder) -> Result<ModelBuilder> + Send + Sync>;

/// The torsos that `model.torso` can name.
#[derive(Clone)]
pub struct Torsos {
    registered: Named<Take>,
}

impl Torsos {
    pub(crate) fn built_in() -> Self {
        let mut torsos = Self { registered: Named::default() };
        torsos.add(IMPALA, ImpalaConfig::init);
        torsos
    }

    pub(crate) fn add<C: PartSettings, T: Torso>(
        &mut self,
        name: &'static str,
        build: impl Fn(&C, &EnvSpec, &mut Initializer) -> Result<T> + Send + Sync + 'static,
    ) {
        let build = Arc::new(build);
        let take = move |settings: &mut Settings, model: ModelBuilder| {
            let config = settings.take("torso", C::default())?;
            let build = build.clone();
            Ok(model.with_torso(name, to_table(&config), move |spec, initializer| {
                build(&config, &as_in_a_file(spec), initializer)
            }))
        };
        self.registered.add(name, Arc::new(take));
    }

    pub(crate) fn is_registered(&self, name: &str) -> bool {
        self.registered.get(name).is_some()
    }

    /// The given values, over `defaults`.
    pub(crate) fn take_model(&self, settings: &mut Settings, defaults: ModelConfig) -> Result<ModelBuilder> {
        let model = ModelBuilder::new(settings.take("model", defaults)?);
        let typed = settings.peek::<String>("model.torso")?.unwrap_or(STANDARD.into());
        match self.registered.get(&typed) {
            Some((name, take)) => {
                settings.resolve("model", "torso", name);
                take(settings, model)
            }
            None if typed.trim().eq_ignore_ascii_case(STANDARD) => {
                settings.resolve("model", "torso", STANDARD);
                Ok(model)
            }
            None => {
                let unknown = Error::unknown("torso", &typed, [STANDARD].into_iter().chain(self.registered.names()));
                Err(Error::Invalid(format!("{unknown}: a torso of your own needs the registry that has it")))
            }
        }
    }
}

/// Only what a file of weights records of `spec`, so that a torso is built alike for training and for loading.
fn as_in_a_file(spec: &EnvSpec) -> EnvSpec {
    Weights::new("", Default::default(), StateDict::default(), spec).env.spec()
}
