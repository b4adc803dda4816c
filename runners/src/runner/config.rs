//! A run's settings, and joining its parts.

use rlburn_agents::Agent;
use rlburn_algos::Algorithm;
use rlburn_core::settings::{Table, positive, to_table, within};
use rlburn_core::{EnvSpec, Error, Ranks, Result, Seed, settings};
use rlburn_samplers::Sampler;

use super::{Callbacks, Runner};
use crate::MemoryEstimate;
use crate::folder::check_steps;
use crate::journal::Journal;
use crate::pipeline::{Pipeline, Single, Workers};

settings! {
    /// How long a run is, and how often it reports and saves.
    pub struct RunConfig {
        /// Environment steps in all. The last batch is finished, so a run may take a few more.
        steps: u64 = 1_000_000,
        /// The root of every random stream. The runner's own parts take theirs from it; hand it to the others too.
        seed: u64 = 0,
        /// Steps between two rows of the log. The weights are saved with each.
        log_every: u64 = 100_000,
        /// How many of the latest episodes of training a logged score is taken over.
        episode_window: usize = 100,
        /// Whether to evaluate before training and at each row, as rlpyt's `MinibatchRlEval` does. Rows then describe
        /// the evaluation's episodes. Otherwise an evaluator is used once, at the end.
        evaluate_at_logs: bool = false,
        /// Whether each batch is collected while the one before is learned from, by weights that are one batch old.
        asynchronous: bool = false,
        /// Steps between two checkpoints. 0 leaves it to the clock.
        checkpoint_every: u64 = 0,
        /// The most minutes between two checkpoints.
        checkpoint_minutes: f64 = 15.0,
        /// Whether checkpoints hold replay. Without it, a resumed run warms up again, and is not exact.
        checkpoint_replay: bool = true,
        /// Steps between two files of weights that are kept for good. 0 keeps none.
        weights_every: u64 = 0,
    }
}

impl RunConfig {
    /// Checks the settings and that the run will fit in memory, and joins the parts.
    ///
    /// If the algorithm's optimizer is [averaged](rlburn_algos::DataParallel) over ranks, each of them builds and runs
    /// a runner alike, as in rlpyt's `SyncRl`. Steps and episodes are then those of all, and only rank 0 logs and
    /// evaluates.
    pub fn init<A: Agent>(
        &self,
        sampler: impl Sampler + 'static,
        agent: A,
        algorithm: impl Algorithm<A> + 'static,
    ) -> Result<Runner<A>> {
        self.check(&sampler, &agent, &algorithm)?;
        let ranks = algorithm.ranks();
        if ranks.count() > 1 {
            self.check_suits_ranks(&agent, &algorithm)?;
        }
        let memory = MemoryEstimate::of(&sampler, &agent, &algorithm, self.steps)?;
        memory.check()?;
        let actor_seed = self.asynchronous.then(|| Seed::new(self.seed).derive("actor"));
        Ok(self.runner(ranks, memory, Single::new(Box::new(sampler), agent, Box::new(algorithm), actor_seed)))
    }

    /// As `init`, for A3C: each of the `workers` gets a thread and a copy of the agent, and collects and learns without
    /// waiting for the others. Their algorithms must have [one shared optimizer](rlburn_algos::SharedAdam).
    pub fn init_workers<A: Agent>(
        &self,
        agent: A,
        workers: impl IntoIterator<Item = (impl Sampler + 'static, impl Algorithm<A> + 'static)>,
    ) -> Result<Runner<A>> {
        if self.asynchronous {
            return Err(Error::setting(
                "run.asynchronous",
                "must be false for A3C, whose workers each act and learn in turn",
            ));
        }
        let mut parts = Vec::new();
        let mut memory = MemoryEstimate::default();
        for (sampler, algorithm) in workers {
            if algorithm.ranks().count() > 1 {
                return Err(Error::Invalid(
                    "workers that do not wait for each other cannot run on several ranks".into(),
                ));
            }
            self.check(&sampler, &agent, &algorithm)?;
            let own = MemoryEstimate::of(&sampler, &agent, &algorithm, self.steps)?;
            memory =
                MemoryEstimate { replay: memory.replay + own.replay, networks: memory.networks + own.networks, ..own };
            parts.push((Box::new(sampler) as Box<dyn Sampler>, Box::new(algorithm) as Box<dyn Algorithm<A>>));
        }
        within("sampler.workers", parts.len(), 1..)?;
        memory.check()?;
        Ok(self.runner(Ranks::default(), memory, Workers::new(agent, parts, Seed::new(self.seed))?))
    }

    fn check<A: Agent>(&self, sampler: &impl Sampler, agent: &A, algorithm: &impl Algorithm<A>) -> Result<()> {
        self.check_values()?;
        check_spaces(agent.spec(), sampler.spec(), "sampler")?;
        algorithm.check(agent)
    }

    pub(crate) fn check_values(&self) -> Result<()> {
        check_steps(self.steps)?;
        within("run.log_every", self.log_every, 1..)?;
        within("run.episode_window", self.episode_window, 1..=100_000)?;
        positive("run.checkpoint_minutes", self.checkpoint_minutes, f64::INFINITY)
    }

    /// Refuses what would give ranks unlike weights or clocks.
    fn check_suits_ranks<A: Agent>(&self, agent: &A, algorithm: &impl Algorithm<A>) -> Result<()> {
        if is_on(&agent.weights().model, "normalize_conv_out") {
            let problem = "must be false on several ranks, whose scales would differ";
            return Err(Error::setting("model.normalize_conv_out", problem));
        }
        for (table, own) in [("run", to_table(&self.clone().seed(0))), ("algo", algorithm.settings())] {
            let own = Vec::from_iter(own.into_iter().map(|(key, value)| (key, value.to_string())));
            let all = algorithm.ranks().gather(own)?;
            if let Some((key, _)) = all[0].iter().find(|setting| all.iter().any(|other| !other.contains(setting))) {
                return Err(Error::setting(&format!("{table}.{key}"), "must be the same on every rank"));
            }
        }
        Ok(())
    }

    fn runner<A>(&self, ranks: Ranks, memory: MemoryEstimate, pipeline: impl Pipeline<A> + 'static) -> Runner<A> {
        Runner {
            config: self.clone(),
            pipeline: Box::new(pipeline),
            journal: Journal::new(ranks, self.steps),
            memory,
            has_warned_of_memory: false,
            evaluator: None,
            callbacks: Callbacks::new(),
            stop: None,
            saved_on: String::new(),
        }
    }

    /// The first step after `steps` at which a row, a checkpoint or a file of weights is due, or the run ends.
    pub(super) fn next_event(&self, steps: u64) -> u64 {
        let next = |period: u64| steps.checked_div(period)?.checked_add(1)?.checked_mul(period);
        let events = [self.log_every, self.checkpoint_every, self.weights_every].into_iter().filter_map(next);
        events.chain(Some(self.steps).filter(|&total| total > steps)).min().unwrap_or(u64::MAX)
    }

    /// The settings that must stay the same when a run is resumed. The others are blanked.
    pub(super) fn lasting(&self) -> Self {
        self.clone().steps(0).checkpoint_every(0).checkpoint_minutes(0.0).checkpoint_replay(true).weights_every(0)
    }
}

fn is_on(settings: &Table, key: &str) -> bool {
    settings.get(key).is_some_and(|value| *value == true)
}

pub(super) fn check_spaces(agent: &EnvSpec, envs: &EnvSpec, owner: &str) -> Result<()> {
    if agent.has_spaces_of(envs) {
        return Ok(());
    }
    let describe = |spec: &EnvSpec| format!("{} ({}; {})", spec.id, spec.describe_observation(), spec.action);
    Err(Error::Invalid(format!("the agent is for {}, but the {owner} has {}", describe(agent), describe(envs))))
}
