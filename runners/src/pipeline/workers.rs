//! One pipeline on each of several threads, as in A3C. They meet only in their optimizer.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use rayon::{ThreadPool, ThreadPoolBuilder};
use rlburn_agents::{Agent, Mode, Normalizer};
use rlburn_algos::Algorithm;
use rlburn_core::{Episode, Error, Metrics, Ranks, Result, Samples, Seed, StateReader, StateWriter, Stateful};
use rlburn_samplers::Sampler;

use super::Pipeline;
use crate::counters::{Counters, record_env_metrics};

/// The statistics of all workers' observations, if the agent normalises them.
type SharedNormalizer = Arc<Mutex<Option<Normalizer>>>;

/// What one worker is made of.
type Parts<A> = (Box<dyn Sampler>, Box<dyn Algorithm<A>>);

/// Workers run freely up to the next step at which the runner has something to do. Nothing else makes one wait for
/// another.
pub(crate) struct Workers<A> {
    /// The agent, as the shared weights were when the workers last paused.
    agent: A,
    /// The workers that are not running.
    idle: Vec<Worker<A>>,
    round: Option<Round<A>>,
    /// The first worker's latest batch, as of then.
    samples: Samples,
    metrics: Metrics,
    normalizer: SharedNormalizer,
    seed: Seed,
}

struct Worker<A> {
    sampler: Box<dyn Sampler>,
    algorithm: Box<dyn Algorithm<A>>,
    samples: Samples,
    /// None at the start, and after a checkpoint has been restored.
    agent: Option<A>,
    /// A pool of one thread, so that its kernels neither wait for other workers nor take up their tasks.
    pool: Arc<ThreadPool>,
    normalizer: SharedNormalizer,
}

/// The workers' run from one pause to the next.
struct Round<A> {
    threads: Vec<JoinHandle<Worker<A>>>,
    reports: Receiver<Result<Report>>,
    /// The run's steps, with those of the batches that have been started.
    clock: Arc<AtomicU64>,
    pause_at: u64,
}

/// What one batch came to.
struct Report {
    steps: usize,
    episodes: Vec<Episode>,
    updates: u64,
    samples_trained_on: u64,
    metrics: Metrics,
}

impl<A: Agent> Workers<A> {
    /// There must be at least one.
    pub(crate) fn new(agent: A, parts: Vec<Parts<A>>, seed: Seed) -> Result<Self> {
        let normalizer = SharedNormalizer::default();
        let spawn = |(index, (sampler, algorithm)): (usize, Parts<A>)| {
            let pool = ThreadPoolBuilder::new().num_threads(1).thread_name(move |_| format!("worker {index}")).build();
            let pool = pool.map_err(|cause| Error::Failed(format!("cannot start worker {index}: {cause}")))?.into();
            Ok(Worker {
                samples: sampler.samples(&agent),
                sampler,
                algorithm,
                agent: None,
                pool,
                normalizer: normalizer.clone(),
            })
        };
        let mut idle: Vec<Worker<A>> = parts.into_iter().enumerate().map(spawn).collect::<Result<_>>()?;
        let samples = idle[0].samples.clone();
        let mut metrics = idle[0].algorithm.metrics().clone();
        record_env_metrics(&samples, &mut metrics);
        Ok(Self { agent, idle, round: None, samples, metrics, normalizer, seed: seed.derive("workers") })
    }

    fn start(&mut self, steps: u64, pause_at: u64) -> &mut Round<A> {
        *self.normalizer.lock().unwrap_or_else(PoisonError::into_inner) = self.agent.normalizer_mut().cloned();
        // An agent calibrates itself on the run's first batch, so one worker takes that alone and the others copy it.
        let (active, pause_at) = if steps == 0 { (1, 1) } else { (self.idle.len(), pause_at) };
        let clock = Arc::new(AtomicU64::new(steps));
        let (sender, reports) = channel();
        let start = |(index, mut worker): (usize, Worker<A>)| {
            let mut agent =
                worker.agent.take().unwrap_or_else(|| self.agent.acting_copy(self.seed.nth(index).nth(steps as usize)));
            agent.refresh(&self.agent);
            let clock = clock.clone();
            let sender = sender.clone();
            let pause_at = if index < active { pause_at } else { 0 };
            std::thread::spawn(move || {
                let work = || worker.pool.clone().install(|| worker.work(&mut agent, &clock, pause_at, &sender));
                let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::panic(&*panic)));
                if let Err(error) = outcome {
                    let _ = sender.send(Err(Error::Failed(format!("worker {index} failed: {error}"))));
                }
                Worker { agent: Some(agent), ..worker }
            })
        };
        let threads = self.idle.drain(..).enumerate().map(start).collect();
        self.round.insert(Round { threads, reports, clock, pause_at })
    }

    fn count(&mut self, report: Report, counters: &mut Counters) {
        counters.count_batch(report.steps, &report.episodes);
        counters.now.updates += report.updates;
        counters.now.samples_trained_on += report.samples_trained_on;
        self.metrics.absorb(report.metrics);
    }
}

impl<A> Workers<A> {
    /// Has each worker finish its batch. Gives the reports that have yet to be counted.
    fn pause(&mut self) -> Vec<Result<Report>> {
        let Some(Round { threads, reports, clock, pause_at }) = self.round.take() else { return Vec::new() };
        clock.fetch_max(pause_at, Ordering::Relaxed);
        self.idle = threads.into_iter().flat_map(JoinHandle::join).collect();
        reports.into_iter().collect()
    }
}

impl<A> Drop for Workers<A> {
    fn drop(&mut self) {
        self.pause();
    }
}

impl<A: Agent> Worker<A> {
    fn work(
        &mut self,
        agent: &mut A,
        clock: &AtomicU64,
        pause_at: u64,
        reports: &Sender<Result<Report>>,
    ) -> Result<()> {
        let Self { sampler, algorithm, samples, normalizer, .. } = self;
        let batch = samples.steps();
        let claim = |steps: u64| (steps < pause_at).then_some(steps + batch as u64);
        while let Ok(steps) = clock.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
            let before = (algorithm.updates(), algorithm.samples_trained_on());
            agent.set_mode(Mode::Sample);
            sampler.collect(agent, steps, samples)?;
            agent.set_mode(Mode::Train);
            algorithm.optimize(agent, samples, steps + batch as u64)?;
            algorithm.settle(agent)?;
            share_statistics(agent, samples, normalizer)?;
            record_env_metrics(samples, algorithm.metrics());
            let _ = reports.send(Ok(Report {
                steps: batch,
                episodes: samples.episodes.clone(),
                updates: algorithm.updates() - before.0,
                samples_trained_on: algorithm.samples_trained_on() - before.1,
                metrics: std::mem::take(algorithm.metrics()),
            }));
        }
        Ok(())
    }
}

/// Adds a worker's batch to the shared statistics of observations, which then replace its agent's own.
fn share_statistics(agent: &mut impl Agent, samples: &Samples, shared: &SharedNormalizer) -> Result<()> {
    let mut shared = shared.lock().unwrap_or_else(PoisonError::into_inner);
    take_statistics(agent, &shared);
    agent.update_normalizer(samples, &Ranks::default())?;
    *shared = agent.normalizer_mut().cloned();
    Ok(())
}

fn take_statistics(agent: &mut impl Agent, shared: &Option<Normalizer>) {
    if let (Some(own), Some(shared)) = (agent.normalizer_mut(), shared) {
        own.clone_from(shared);
    }
}

impl<A: Agent> Pipeline<A> for Workers<A> {
    fn agent(&self) -> &A {
        &self.agent
    }

    fn agent_mut(&mut self) -> &mut A {
        &mut self.agent
    }

    fn into_agent(mut self: Box<Self>) -> A {
        let stand_in = self.agent.acting_copy(self.seed);
        std::mem::replace(&mut self.agent, stand_in)
    }

    fn samples(&self) -> &Samples {
        &self.samples
    }

    fn metrics(&mut self) -> &mut Metrics {
        &mut self.metrics
    }

    fn has_workers(&self) -> bool {
        true
    }

    /// All workers have one optimizer, so the first speaks for them.
    fn plan(&mut self, steps: Range<u64>) {
        let Some(Worker { algorithm, .. }) = self.idle.first_mut() else { return };
        algorithm.plan(steps);
        algorithm.metrics().take_warnings().iter().for_each(|warning| self.metrics.warn(warning));
    }

    fn bytes_to_come(&self, _: u64) -> u64 {
        0
    }

    fn advance(&mut self, counters: &mut Counters, pause_at: u64) -> Result<()> {
        let round = match &mut self.round {
            Some(round) => round,
            None => self.start(counters.now.steps, pause_at),
        };
        let report = round.reports.recv();
        let pause_at = round.pause_at;
        let report = report.unwrap_or_else(|_| Err(Error::Failed("the workers have ended".into())));
        let report = report.inspect_err(|_| drop(self.pause()))?;
        self.count(report, counters);
        if counters.now.steps >= pause_at { self.catch_up(counters) } else { Ok(()) }
    }

    fn catch_up(&mut self, counters: &mut Counters) -> Result<()> {
        for report in self.pause() {
            self.count(report?, counters);
        }
        let Some(Worker { agent: Some(first), algorithm, samples, .. }) = self.idle.first_mut() else {
            return Ok(());
        };
        algorithm.settle(first)?;
        self.agent.refresh(first);
        take_statistics(&mut self.agent, &self.normalizer.lock().unwrap_or_else(PoisonError::into_inner));
        self.samples.clone_from(samples);
        Ok(())
    }
}

/// The workers' own agents are not saved. They are copied afresh, with new random streams.
impl<A: Agent> Stateful for Workers<A> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        if self.round.is_some() {
            return Err(Error::Invalid("a run cannot be saved while its workers are running".into()));
        }
        state.section("workers", 1)?;
        state.value(&self.idle.len())?;
        state.settings(&self.idle[0].algorithm.settings())?;
        self.agent.save(state)?;
        self.metrics.save(state)?;
        self.idle.iter().try_for_each(|worker| worker.sampler.save(state).and_then(|()| worker.algorithm.save(state)))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.pause();
        state.section("workers", 1)?;
        state.expect("the number of workers", &self.idle.len())?;
        state.settings("algo", &self.idle[0].algorithm.settings())?;
        self.agent.restore(state)?;
        self.metrics.restore(state)?;
        self.idle.iter_mut().try_for_each(|worker| {
            worker.agent = None;
            worker.sampler.restore(state).and_then(|()| worker.algorithm.restore(state))
        })
    }
}
