//! A sampler, an agent and an algorithm, and the two ways in which a batch goes round them.

use std::ops::Range;

use rlburn_agents::{Agent, Mode};
use rlburn_algos::Algorithm;
use rlburn_core::{Metrics, Ranks, Result, Samples, Seed, StateReader, StateWriter, Stateful};
use rlburn_samplers::Sampler;

use super::actor::Actor;
use super::{Pipeline, among_ranks};
use crate::counters::{Counters, record_env_metrics};

pub(crate) struct Single<A> {
    sampler: Box<dyn Sampler>,
    agent: A,
    algorithm: Box<dyn Algorithm<A>>,
    ranks: Ranks,
    /// The latest batch.
    samples: Samples,
    overlap: Option<Overlap<A>>,
}

/// What it takes to collect one batch while learning from the one before.
///
/// Each side waits for the other after every batch. So the replay ratio holds from both sides, the acting weights are
/// one batch old, and nothing depends on which side was faster. The actor always takes the weights just before the
/// latest batch is learned from, so it changes nothing when that is done early, for a row or a checkpoint.
struct Overlap<A> {
    actor: Actor<A>,
    /// Room for the next batch.
    spare: Samples,
    /// The run's steps at the end of the latest batch, if that has yet to be learned from.
    unlearned: Option<u64>,
}

impl<A: Agent> Single<A> {
    /// With `actor_seed`, sampling and learning overlap.
    pub(crate) fn new(
        sampler: Box<dyn Sampler>,
        agent: A,
        mut algorithm: Box<dyn Algorithm<A>>,
        actor_seed: Option<Seed>,
    ) -> Self {
        let samples = sampler.samples(&agent);
        record_env_metrics(&samples, algorithm.metrics());
        let overlap = actor_seed.map(|seed| Overlap {
            actor: Actor::copy_of(&agent, seed),
            spare: samples.clone(),
            unlearned: None,
        });
        Self { sampler, agent, ranks: algorithm.ranks(), algorithm, samples, overlap }
    }

    /// Collects the batch that follows `steps` steps, and learns from it or from the one before.
    fn iterate(&mut self, steps: u64) -> Result<()> {
        let Self { sampler, agent, algorithm, ranks, samples, overlap } = self;
        let steps_after = steps + (samples.steps() * ranks.count()) as u64;
        let Some(Overlap { actor, spare, unlearned }) = overlap else {
            agent.set_mode(Mode::Sample);
            among_ranks::collect(&mut **sampler, agent, ranks, steps, samples)?;
            return learn(&mut **algorithm, agent, samples, Some(steps_after));
        };
        match unlearned {
            Some(_) => actor.refresh(agent)?,
            None => actor.wait_for_weights()?,
        }
        let (learned, collected) = rayon::join(
            || learn(&mut **algorithm, agent, samples, unlearned.replace(steps_after)),
            || among_ranks::collect(&mut **sampler, actor, ranks, steps, spare),
        );
        std::mem::swap(samples, spare);
        learned.and(collected)
    }
}

impl<A: Agent> Pipeline<A> for Single<A> {
    fn agent(&self) -> &A {
        &self.agent
    }

    fn agent_mut(&mut self) -> &mut A {
        &mut self.agent
    }

    fn into_agent(self: Box<Self>) -> A {
        self.agent
    }

    fn samples(&self) -> &Samples {
        &self.samples
    }

    fn metrics(&mut self) -> &mut Metrics {
        self.algorithm.metrics()
    }

    fn has_workers(&self) -> bool {
        false
    }

    fn plan(&mut self, steps: Range<u64>) {
        self.algorithm.plan(steps);
    }

    fn bytes_to_come(&self, steps: u64) -> u64 {
        self.algorithm.bytes_to_come(&self.samples, steps).unwrap_or(0)
    }

    fn advance(&mut self, counters: &mut Counters, _: u64) -> Result<()> {
        self.iterate(counters.now.steps)?;
        record_env_metrics(&self.samples, self.algorithm.metrics());
        let episodes = self.ranks.gather(self.samples.episodes.clone())?.concat();
        counters.count_batch(self.samples.steps() * self.ranks.count(), &episodes);
        counters.count_updates(&*self.algorithm);
        Ok(())
    }

    fn catch_up(&mut self, counters: &mut Counters) -> Result<()> {
        if let Some(Overlap { actor, unlearned: unlearned @ Some(_), .. }) = &mut self.overlap {
            actor.refresh(&self.agent)?;
            learn(&mut *self.algorithm, &mut self.agent, &self.samples, unlearned.take())?;
        }
        counters.count_updates(&*self.algorithm);
        self.algorithm.settle(&mut self.agent)
    }
}

fn learn<A: Agent>(
    algorithm: &mut dyn Algorithm<A>,
    agent: &mut A,
    samples: &Samples,
    steps: Option<u64>,
) -> Result<()> {
    agent.set_mode(Mode::Train);
    steps.map_or(Ok(()), |steps| algorithm.optimize(agent, samples, steps))
}

impl<A: Agent> Stateful for Single<A> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.settings(&self.algorithm.settings())?;
        self.agent.save(state)?;
        self.overlap.iter().try_for_each(|overlap| overlap.actor.save(state))?;
        self.sampler.save(state)?;
        self.algorithm.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.settings("algo", &self.algorithm.settings())?;
        self.agent.restore(state)?;
        if let Some(overlap) = &mut self.overlap {
            overlap.unlearned = None;
            overlap.actor.restore(state)?;
        }
        self.sampler.restore(state)?;
        self.algorithm.restore(state)
    }
}
