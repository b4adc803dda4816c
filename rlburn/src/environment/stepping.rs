//! From an environment's settings to samplers and evaluators.

use rlburn_core::{Env, Error, Result, Seed};
use rlburn_gym::internal::GymVector;
use rlburn_runners::RunConfig;
use rlburn_samplers::{BatchSampler, EvalConfig, Evaluator, SamplerConfig};

use super::{Environment, Kind};
use crate::settings::Settings;

/// A sampler refuses more, but only after its workers have been counted out.
const MAX_WORKERS: usize = 4096;

/// Is given each environment of an evaluation and its number, and gives what is to stand in its place.
pub(crate) type Wrap<'a> = &'a (dyn Fn(usize, Box<dyn Env>) -> Box<dyn Env> + Sync);

type MakeEach<'a> = Box<dyn Fn(usize) -> Result<Box<dyn Env>> + Sync + 'a>;

impl Environment {
    pub(crate) fn sampler(&self, config: &SamplerConfig, seed: Seed) -> Result<BatchSampler> {
        match self.vector() {
            Some(vector) => config.init_vector(vector, seed),
            None => config.init(self.kind.make_each(config.workers), seed),
        }
    }

    pub(crate) fn evaluator(&self, config: &EvalConfig, seed: Seed, wrap: Wrap<'_>) -> Result<Evaluator> {
        if let Some(vector) = self.vector() {
            return config.init_vector(vector, seed);
        }
        let kind = self.kind.as_evaluated();
        let make = kind.make_each(config.workers);
        config.init(|index| make(index).map(|env| wrap(index, env)), seed)
    }

    /// One more environment like an evaluator's, which renders pictures if it can.
    pub(crate) fn make_rendering(&self) -> Result<Box<dyn Env>> {
        match self.kind.as_evaluated() {
            Kind::Python(gym) => Ok(Box::new(gym.rendering().workers(1).env(0))),
            kind => kind.make(),
        }
    }

    /// Whether it is one object that steps all environments, so that there can be no further ones.
    pub(crate) fn is_vector(&self) -> bool {
        self.vector_size().is_some()
    }

    fn vector_size(&self) -> Option<usize> {
        if let Kind::Python(gym) = &self.kind { gym.vector_size() } else { None }
    }

    fn vector(&self) -> Option<GymVector> {
        if let Kind::Python(gym) = &self.kind { gym.vector() } else { None }
    }

    /// Gives `sampler.envs` the size of a vector environment, and refuses a `run` that needs further environments.
    pub(crate) fn fit_to_vector(&self, settings: &mut Settings, run: &RunConfig) -> Result<()> {
        const ENVS: &str = "sampler.envs";
        let Some(envs) = self.vector_size() else { return Ok(()) };
        if run.evaluate_at_logs {
            let problem = "needs environments of its own, so give a function or an id, and not a vector environment";
            return Err(Error::setting("run.evaluate_at_logs", problem));
        }
        if let Some(given) = settings.without_preset().peek::<usize>(ENVS)?.filter(|given| *given != envs) {
            let cure = "for another number, give a function that makes one";
            return Err(Error::setting(ENVS, format!("is {given}, but what was given as `env` has {envs}: {cure}")));
        }
        settings.set(ENVS, envs as i64, "the vector environment");
        Ok(())
    }
}

impl Kind {
    /// A goal that moves in training is scored where it ends up.
    fn as_evaluated(&self) -> Self {
        let mut kind = self.clone();
        if let Self::FourRooms { config, .. } = &mut kind {
            config.goal_moves_after = config.goal_moves_after.and(Some(0));
        }
        kind
    }

    /// What makes the environments of one sampler or evaluator. Python's share so many `workers` or, with 0, one for
    /// each thread.
    fn make_each(&self, workers: usize) -> MakeEach<'_> {
        let Self::Python(gym) = self else { return Box::new(|_| self.make()) };
        let workers = gym.workers(if workers == 0 { rayon::current_num_threads() } else { workers.min(MAX_WORKERS) });
        Box::new(move |index| Ok(Box::new(workers.env(index))))
    }
}
