//! What an algorithm's own parts are joined to: environments, a device, first weights and a runner.

use rlburn_agents::Agent;
use rlburn_algos::Algorithm;
use rlburn_core::{Error, Ranks, Result, Seed};
use rlburn_runners::{RunConfig, Runner};
use rlburn_samplers::{EvalConfig, SamplerConfig};

use crate::agent_kinds::Build;
use crate::environment::Environment;
use crate::machine::Machine;
use crate::run::Run;
use crate::start::Start;

/// The random steps by which a compressed replay's size is judged.
const PREVIEW_STEPS: u64 = 2000;

pub(crate) struct Stage<'a> {
    pub(crate) run: &'a RunConfig,
    pub(crate) eval: &'a EvalConfig,
    pub(crate) environment: &'a Environment,
    /// The real environment, if the run has a compressed replay whose size is to be judged.
    pub(crate) preview: Option<&'a Environment>,
    pub(crate) start: Option<&'a Start>,
    pub(crate) machine: &'a Machine,
}

impl Stage<'_> {
    pub(crate) fn ranks(&self) -> &Ranks {
        &self.machine.ranks
    }

    /// This rank's own seed.
    pub(crate) fn seed(&self) -> Seed {
        self.ranks().own_seed(Seed::new(self.run.seed))
    }

    /// The agent, with the weights that the run is to start from.
    pub(crate) fn agent<A: Agent>(&self, build: &Build<A>) -> Result<A> {
        let mut agent = build(&self.environment.spec, Seed::new(self.run.seed), &self.machine.device)?;
        self.start.map_or(Ok(()), |start| start.load(&mut agent)).map(|()| agent)
    }

    pub(crate) fn run<A: Agent>(
        &self,
        sampler: &SamplerConfig,
        agent: A,
        algorithm: impl Algorithm<A> + 'static,
    ) -> Result<Box<dyn Run>> {
        let mut sampler = self.environment.sampler(sampler, self.seed())?;
        if let Some(environment) = self.preview {
            sampler = sampler.with_preview(environment.make()?, self.run.steps.min(PREVIEW_STEPS) as usize)?;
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
        if self.ranks().count() > 1 {
            return Err(Error::Invalid(
                "A3C's workers are threads of one process: for several ranks, use `a2c`".into(),
            ));
        }
        if self.environment.is_vector() {
            return Err(Error::Invalid("A3C's workers cannot share one vector environment: use `a2c`".into()));
        }
        let sampler = sampler.clone().workers(1);
        let seed = self.seed().derive("worker");
        let samplers = (0..algorithms.len()).map(|worker| self.environment.sampler(&sampler, seed.nth(worker)));
        let workers = samplers.collect::<Result<Vec<_>>>()?.into_iter().zip(algorithms);
        self.evaluated(self.run.init_workers(agent, workers)?)
    }

    /// With `eval.episodes = 0` the runner has no evaluator.
    fn evaluated<A: Agent>(&self, runner: Runner<A>) -> Result<Box<dyn Run>> {
        if self.eval.episodes == 0 && !self.run.evaluate_at_logs {
            return Ok(Box::new(runner));
        }
        Ok(Box::new(runner.with_evaluator(self.environment.evaluator(self.eval, self.seed(), &|_, env| env)?)?))
    }
}
