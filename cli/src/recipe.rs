//! Every part's settings, and the pipeline that they compose.

use rlburn_agents::Agent;
use rlburn_algos::{Adam, AdamConfig, Algorithm, Averaged};
use rlburn_core::{Error, Ranks, Result, Seed};
use rlburn_models::Device;
use rlburn_runners::{RunConfig, Runner};
use rlburn_samplers::{BatchSampler, EvalConfig, SamplerConfig};
use toml::{Table, Value};

use crate::agents::Build;
use crate::environment::Environment;
use crate::methods::{self, Compose};
use crate::run::Run;
use crate::settings::{Settings, by_name};
use crate::start::{LoadConfig, Start};

/// What it takes to train.
pub(crate) struct Recipe {
    pub(crate) run: RunConfig,
    pub(crate) environment: Environment,
    eval: EvalConfig,
    compose: Compose,
    /// Every setting, given or default.
    pub(crate) resolved: Table,
}

impl Recipe {
    pub(crate) fn from(mut settings: Settings) -> Result<Self> {
        let (run, environment) = (settings.take("run", RunConfig::default())?, Environment::take(&mut settings)?);
        let compose = methods::take(&mut settings, &environment.spec)?;
        let eval = environment.take_evaluation(&mut settings)?;
        settings.take("load", LoadConfig::default())?;
        Ok(Self { run, environment, eval, compose, resolved: settings.finish()? })
    }

    pub(crate) fn runner(&self, start: Option<&Start>, device: &Device, ranks: &Ranks) -> Result<Box<dyn Run>> {
        if ranks.count() > 1 && self.resolved["model"].get("normalize_conv_out") == Some(&true.into()) {
            return Err(Error::setting(
                "model.normalize_conv_out",
                "must be false on several ranks, whose scales would differ",
            ));
        }
        (self.compose)(&Stage { recipe: self, start, device, ranks })
    }

    pub(crate) fn seed(&self) -> Seed {
        Seed::new(self.run.seed)
    }

    pub(crate) fn sampler(&self, config: &SamplerConfig, seed: Seed) -> Result<BatchSampler> {
        config.init(|_| self.environment.make(), seed)
    }
}

/// Those of a run's `resolved` settings that decide its results, each by its `table.key`.
pub(crate) fn deciding(resolved: &Table) -> Table {
    let mut settings = by_name(resolved);
    let has_own_workers = settings.get("algo.name").and_then(Value::as_str) == Some("a3c");
    settings.retain(|name, _| match name {
        "sampler.workers" => has_own_workers,
        _ => !["eval.workers", "run.checkpoint_every", "run.checkpoint_minutes"].contains(&name),
    });
    settings
}

/// What an algorithm's own parts are joined to.
pub(crate) struct Stage<'a> {
    recipe: &'a Recipe,
    start: Option<&'a Start>,
    device: &'a Device,
    pub(crate) ranks: &'a Ranks,
}

impl Stage<'_> {
    /// This rank's own.
    pub(crate) fn seed(&self) -> Seed {
        self.ranks.own_seed(self.recipe.seed())
    }

    pub(crate) fn adam(&self, config: &AdamConfig) -> Result<Averaged<Adam>> {
        Ok(Averaged::new(config.init()?, self.ranks))
    }

    /// With the weights that the run is to start from.
    pub(crate) fn agent<A: Agent>(&self, build: &Build<A>) -> Result<A> {
        let mut agent = build(&self.recipe.environment.spec, self.recipe.seed(), self.device)?;
        self.start.map_or(Ok(()), |start| start.load(&mut agent)).map(|()| agent)
    }

    pub(crate) fn run<A: Agent>(
        &self,
        sampler: &SamplerConfig,
        agent: A,
        algorithm: impl Algorithm<A> + 'static,
    ) -> Result<Box<dyn Run>> {
        self.evaluated(self.recipe.run.init(self.recipe.sampler(sampler, self.seed())?, agent, algorithm)?)
    }

    /// Gives each of the `algorithms` a thread, and a serial sampler of its own.
    pub(crate) fn run_workers<A: Agent>(
        &self,
        sampler: &SamplerConfig,
        agent: A,
        algorithms: Vec<impl Algorithm<A> + 'static>,
    ) -> Result<Box<dyn Run>> {
        if self.ranks.count() > 1 {
            return Err(Error::Invalid(
                "A3C's workers are threads of one process: for several ranks, use `a2c`".into(),
            ));
        }
        let (sampler, seed) = (sampler.clone().workers(1), self.seed().derive("worker"));
        let samplers = (0..algorithms.len()).map(|worker| self.recipe.sampler(&sampler, seed.nth(worker)));
        let workers = samplers.collect::<Result<Vec<_>>>()?.into_iter().zip(algorithms);
        self.evaluated(self.recipe.run.init_workers(agent, workers)?)
    }

    /// With `eval.episodes = 0` it has no evaluator.
    fn evaluated<A: Agent>(&self, runner: Runner<A>) -> Result<Box<dyn Run>> {
        let Recipe { run, environment, eval, .. } = self.recipe;
        if eval.episodes == 0 && !run.evaluate_at_logs {
            return Ok(Box::new(runner));
        }
        Ok(Box::new(runner.with_evaluator(environment.evaluator(eval, self.seed(), None)?)?))
    }
}
