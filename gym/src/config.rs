//! From settings to environments.

use std::sync::Arc;
use std::time::Duration;

use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{EnvSpec, Error, Result, settings};

use crate::env::GymEnv;
use crate::interpreter::Interpreter;
use crate::layout::Layout;
use crate::pool::Pool;
use crate::protocol::{Description, Method, Request};
use crate::record::Record;
use crate::remote::Remote;
use crate::source::{Maker, Source};
use crate::vector::GymVector;

settings! {
    /// Settings of a Gymnasium environment.
    pub struct GymConfig {
        /// The keyword arguments of `gymnasium.make`.
        kwargs: Table = Table::new(),
        /// How many consecutive observations are shown as one, the oldest first.
        frame_stack: usize = 1,
        /// Whether an action mask is obeyed, if the environment has one.
        action_mask: bool = true,
        /// The keys of `info` whose numbers are logged. Dots lead into nested dictionaries.
        metrics: Vec<String> = Vec::new(),
        /// How long a worker may be silent, before it is killed.
        timeout_seconds: f64 = 300.0,
    }
}

impl GymConfig {
    /// Checks the settings, and has Python make and reset one environment, to find its spaces. `id` is what
    /// `gymnasium.make` takes: `ID`, or `module:ID` if a module must be imported to register it.
    pub fn init(&self, id: &str) -> Result<Gym> {
        self.init_from(&Source { maker: Maker::Id(id.into()), python: Interpreter::default() })
    }

    /// As `init`. Environments that have no id are called `python:NAME`.
    #[doc(hidden)]
    pub fn init_from(&self, source: &Source) -> Result<Gym> {
        within("env.frame_stack", self.frame_stack, 1..=64)?;
        within("env.timeout_seconds", self.timeout_seconds, 0.001..=1e9)?;
        let id = source.id().map(|id| format!("gym:{id}"));
        let named = |error: Error| {
            let message = format!("{}: {error}", id.as_deref().unwrap_or("the environment"));
            if error.is_mistake() { Error::Invalid(message) } else { Error::Failed(message) }
        };
        let Description { name, layout, envs } = self.describe(source).map_err(named)?;

        let mut spec = layout.spec(&id.unwrap_or(format!("python:{name}")), self.frame_stack);
        spec = self.metrics.iter().fold(spec, |spec, name| spec.with_metric(name));
        spec.settings = to_table(self);
        // It decides no result, so a run may be resumed with another.
        spec.settings.remove("timeout_seconds");
        spec.check()?;
        Ok(Gym { config: self.clone(), source: source.clone(), layout, spec, envs, renders: false })
    }

    fn describe(&self, source: &Source) -> Result<Description> {
        let pool = self.pool(source, None, false, 1);
        let reply = pool.call(pool.add(0), Method::Describe, &[])?;
        serde_json::from_slice(&reply).map_err(|cause| Error::Failed(format!("its spaces cannot be read: {cause}")))
    }

    fn pool(&self, source: &Source, layout: Option<&Layout>, renders: bool, workers: usize) -> Pool {
        let Self { kwargs, metrics, action_mask, .. } = self;
        let request = Request { id: source.id(), kwargs, metrics, action_mask: *action_mask, renders, layout };
        let mut request = format!("{}\n", serde_json::json!(request)).into_bytes();
        if let Maker::Function(pickle) = &source.maker {
            request.extend_from_slice(pickle);
        }
        Pool::new(source.clone(), request, Duration::from_secs_f64(self.timeout_seconds), workers)
    }
}

/// A kind of Gymnasium environment whose spaces are known, built by [`GymConfig::init`]. It holds no process.
#[derive(Clone)]
pub struct Gym {
    config: GymConfig,
    source: Source,
    layout: Layout,
    spec: EnvSpec,
    /// How many environments a vector environment has.
    envs: usize,
    renders: bool,
}

impl Gym {
    /// What its environments are like.
    pub fn spec(&self) -> &EnvSpec {
        &self.spec
    }

    /// Has its environments made with `render_mode="rgb_array"`, so that they give
    /// [pictures](rlburn_core::Env::picture).
    #[must_use]
    pub fn rendering(self) -> Self {
        Self { renders: true, ..self }
    }

    /// Up to `count` worker processes. Each starts when it is first needed, and all end once this and its environments
    /// are dropped.
    pub fn workers(&self, count: usize) -> Workers {
        let pool = self.config.pool(&self.source, Some(&self.layout), self.renders, count);
        Workers { gym: self.clone(), pool: Arc::new(pool) }
    }

    /// How many environments the vector environment has, if its source is one.
    #[doc(hidden)]
    pub fn vector_size(&self) -> Option<usize> {
        matches!(self.source.maker, Maker::Vector(_)).then_some(self.envs)
    }

    /// The vector environment, if its source is one.
    #[doc(hidden)]
    pub fn vector(&self) -> Option<GymVector> {
        let envs = self.vector_size()?;
        let GymEnv { spec, remote, record, .. } = self.workers(1).env(0);
        Some(GymVector { spec, remote, records: vec![record; envs], awaits_reset: vec![false; envs] })
    }
}

/// Worker processes, from [`Gym::workers`]. A sampler has them all step at once, however few threads it has.
pub struct Workers {
    gym: Gym,
    pool: Arc<Pool>,
}

impl Workers {
    /// One more environment, in worker number `index` modulo their count. Which worker it has changes no result.
    pub fn env(&self, index: usize) -> GymEnv {
        let Gym { spec, config, renders, .. } = &self.gym;
        GymEnv {
            spec: spec.clone(),
            remote: Remote::new(self.pool.clone(), index),
            record: Record::new(spec, config.frame_stack),
            renders: *renders,
        }
    }
}
