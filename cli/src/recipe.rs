//! Every part's settings, and the pipeline that they compose.

use std::path::Path;

use rlburn_agents::Agent;
use rlburn_algos::{Adam, AdamConfig, Algorithm, Averaged};
use rlburn_core::{Error, Ranks, Result, Seed};
use rlburn_models::Device;
use rlburn_runners::{RunConfig, Runner};
use rlburn_samplers::{BatchSampler, EvalConfig, SamplerConfig};
use toml::{Table, Value};

use crate::agents::Build;
use crate::environment::Environment;
use crate::launcher;
use crate::methods::{self, Compose};
use crate::run::Run;
use crate::settings::{Settings, by_name};
use crate::start::{LoadConfig, Start};

/// The random steps by which a compressed replay's size is judged.
const PREVIEW_STEPS: u64 = 2000;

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
        let algorithm = settings.peek::<String>("algo.name")?.unwrap_or("dqn".into());
        let of_other_algorithms = |name: &str| {
            let others = Some(methods::having(name)).filter(|others| !others.is_empty())?;
            Some(format!("`{algorithm}` has none, and it is for {}", others.join(", ")))
        };
        Ok(Self { run, environment, eval, compose, resolved: settings.finish_explaining(of_other_algorithms)? })
    }

    pub(crate) fn runner(&self, start: Option<&Start>, device: &Device, ranks: &Ranks) -> Result<Box<dyn Run>> {
        (self.compose)(&Stage { recipe: self, run: &self.run, environment: &self.environment, start, device, ranks })
    }

    /// Builds every part on the CPU, for a run of at most `steps` steps in blank environments. That checks every setting.
    pub(crate) fn rehearse(&self, start: Option<&Start>, steps: u64) -> Result<Box<dyn Run>> {
        (self.compose)(&Stage {
            recipe: self,
            run: &self.run.clone().steps(self.run.steps.min(steps)),
            environment: &self.environment.blank(),
            start,
            device: &rlburn_models::device("cpu")?,
            ranks: &Ranks::default(),
        })
    }

    /// Refuses ranks that differ in a setting that decides results, or in their `folder`.
    pub(crate) fn check_alike(&self, ranks: &Ranks, folder: Option<&Path>) -> Result<()> {
        let settings = deciding(&self.resolved).into_iter().map(|(name, value)| (name, value.to_string()));
        let folder = folder.map(|path| ("the run's folder".into(), path.display().to_string()));
        launcher::check_alike(ranks, settings.chain(folder).collect())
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
    /// The recipe's own, unless this is a rehearsal.
    run: &'a RunConfig,
    environment: &'a Environment,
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
        let mut sampler = sampler.init(|_| self.environment.make(), self.seed())?;
        if self.recipe.resolved.get("replay").and_then(|replay| replay.get("compress")) == Some(&true.into()) {
            sampler =
                sampler.with_preview(self.recipe.environment.make()?, self.run.steps.min(PREVIEW_STEPS) as usize)?;
        }
        self.evaluated(self.run.init(sampler, agent, algorithm)?)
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
        let samplers = (0..algorithms.len()).map(|worker| sampler.init(|_| self.environment.make(), seed.nth(worker)));
        let workers = samplers.collect::<Result<Vec<_>>>()?.into_iter().zip(algorithms);
        self.evaluated(self.run.init_workers(agent, workers)?)
    }

    /// With `eval.episodes = 0` it has no evaluator.
    fn evaluated<A: Agent>(&self, runner: Runner<A>) -> Result<Box<dyn Run>> {
        let eval = &self.recipe.eval;
        if eval.episodes == 0 && !self.run.evaluate_at_logs {
            return Ok(Box::new(runner));
        }
        Ok(Box::new(runner.with_evaluator(self.environment.evaluator(eval, self.seed(), None)?)?))
    }
}
