//! A user's environment under a name.

use std::sync::Arc;

use rlburn_core::settings::{Table, to_table};
use rlburn_core::{
    ColumnWriter, Env, EnvSpec, Picture, Result, Rng, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
};

use super::{Environments, Make};
use crate::settings::{PartSettings, Settings};

impl Environments {
    pub(crate) fn add<C: PartSettings, E: Env + 'static>(
        &mut self,
        id: &'static str,
        build: impl Fn(&C) -> Result<E> + Send + Sync + 'static,
    ) {
        let build = Arc::new(build);
        let take = move |settings: &mut Settings| -> Result<Make> {
            let config = settings.take("env", C::default())?;
            let build = build.clone();
            Ok(Arc::new(move || Ok(Box::new(Registered { env: build(&config)?, id, settings: to_table(&config) }))))
        };
        self.registered.add(id, Arc::new(take));
    }
}

/// An environment whose spec says how a registry builds it again.
struct Registered<E> {
    env: E,
    id: &'static str,
    settings: Table,
}

impl<E: Env> Env for Registered<E> {
    fn spec(&self) -> EnvSpec {
        let mut spec = self.env.spec();
        spec.id = self.id.into();
        spec.settings = self.settings.clone();
        spec
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.env.reset(rng, observation)
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        self.env.step(action, rng, observation)
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        self.env.write_columns(columns)
    }

    fn picture(&self) -> Option<Picture> {
        self.env.picture()
    }
}

impl<E: Env> Stateful for Registered<E> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.env.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.env.restore(state)
    }
}
