//! One pipeline on each of several threads, as in A3C. They meet only in their optimizer.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use rayon::{ThreadPool, ThreadPoolBuilder};
use rlburn_agents::{Agent, Mode};
use rlburn_algos::Algorithm;
use rlburn_core::{Episode, Error, Metrics, Result, Samples, Seed, StateReader, StateWriter, Stateful};
use rlburn_samplers::Sampler;

use super::Pipeline;
use crate::tally::Tally;

/// What one worker is made of.
type Parts<A> = (Box<dyn Sampler>, Box<dyn Algorithm<A>>);

/// Workers run freely up to the next step at which the runner has something to do. Nothing else makes one wait for
/// another.
pub(crate) struct Workers<A> {
    /// As the shared weights were when the workers last paused.
    agent: A,
    /// Those that are not running.
    resting: Vec<Worker<A>>,
    shift: Option<Shift<A>>,
    /// The first worker's latest batch, as of then.
    samples: Samples,
    metrics: Metrics,
    seed: Seed,
}

struct Worker<A> {
    sampler: Box<dyn Sampler>,
    algorithm: Box<dyn Algorithm<A>>,
    samples: Samples,
    /// None at the start, and after a checkpoint has been restored.
    agent: Option<A>,
    /// Of one thread, so that its kernels neither wait for other workers nor take up their tasks.
    pool: Arc<ThreadPool>,
}

/// The workers' run from one pause to the next.
struct Shift<A> {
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
        let hire = |(index, (sampler, algorithm)): (usize, Parts<A>)| {
            let pool = ThreadPoolBuilder::new().num_threads(1).thread_name(move |_| format!("worker {index}")).build();
            let pool = pool.map_err(|cause| Error::Failed(format!("cannot start worker {index}: {cause}")))?.into();
            Ok(Worker { samples: sampler.samples(&agent), sampler, algorithm, agent: None, pool })
        };
        let mut resting: Vec<Worker<A>> = parts.into_iter().enumerate().map(hire).collect::<Result<_>>()?;
        let (samples, metrics) = (resting[0].samples.clone(), resting[0].algorithm.metrics().clone());
        Ok(Self { agent, resting, shift: None, samples, metrics, seed: seed.derive("workers") })
    }

    fn start(&mut self, steps: u64, pause_at: u64) -> &mut Shift<A> {
        // An agent calibrates itself on the run's first batch, so one worker takes that alone and the others copy it.
        let (active, pause_at) = if steps == 0 { (1, 1) } else { (self.resting.len(), pause_at) };
        let (clock, (sender, reports)) = (Arc::new(AtomicU64::new(steps)), channel());
        let start = |(index, mut worker): (usize, Worker<A>)| {
            let mut agent =
                worker.agent.take().unwrap_or_else(|| self.agent.acting_copy(self.seed.nth(index).nth(steps as usize)));
            agent.refresh(&self.agent);
            let (clock, sender, pause_at) = (clock.clone(), sender.clone(), if index < active { pause_at } else { 0 });
            std::thread::spawn(move || {
                let work = || worker.pool.clone().install(|| worker.work(&mut agent, &clock, pause_at, &sender));
                let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::panic(&*panic)));
                if let Err(error) = outcome {
                    let _ = sender.send(Err(Error::Failed(format!("worker {index} failed: {error}"))));
                }
                Worker { agent: Some(agent), ..worker }
            })
        };
        let threads = self.resting.drain(..).enumerate().map(start).collect();
        self.shift.insert(Shift { threads, reports, clock, pause_at })
    }

    fn count(&mut self, report: Report, tally: &mut Tally) {
        tally.count_batch(report.steps, &report.episodes);
        tally.now.updates += report.updates;
        tally.now.samples_trained_on += report.samples_trained_on;
        self.metrics.absorb(report.metrics);
    }
}

impl<A> Workers<A> {
    /// Has each worker finish its batch. Gives the reports that have yet to be counted.
    fn pause(&mut self) -> Vec<Result<Report>> {
        let Some(Shift { threads, reports, clock, pause_at }) = self.shift.take() else { return Vec::new() };
        clock.fetch_max(pause_at, Ordering::Relaxed);
        self.resting = threads.into_iter().flat_map(JoinHandle::join).collect();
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
        let Self { sampler, algorithm, samples, .. } = self;
        let batch = samples.steps();
        let claim = |steps: u64| (steps < pause_at).then_some(steps + batch as u64);
        while let Ok(steps) = clock.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
            let before = (algorithm.updates(), algorithm.samples_trained_on());
            agent.set_mode(Mode::Sample);
            sampler.collect(agent, steps, samples)?;
            agent.set_mode(Mode::Train);
            algorithm.optimize(agent, samples, steps + batch as u64)?;
            algorithm.settle(agent)?;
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
        let Some(Worker { algorithm, .. }) = self.resting.first_mut() else { return };
        algorithm.plan(steps);
        algorithm.metrics().take_warnings().iter().for_each(|warning| self.metrics.warn(warning));
    }

    fn bytes_to_come(&self, _: u64) -> u64 {
        0
    }

    fn advance(&mut self, tally: &mut Tally, pause_at: u64) -> Result<()> {
        let shift = match &mut self.shift {
            Some(shift) => shift,
            None => self.start(tally.now.steps, pause_at),
        };
        let (report, pause_at) = (shift.reports.recv(), shift.pause_at);
        let report = report.unwrap_or_else(|_| Err(Error::Failed("the workers have ended".into())));
        let report = report.inspect_err(|_| drop(self.pause()))?;
        self.count(report, tally);
        if tally.now.steps >= pause_at { self.catch_up(tally) } else { Ok(()) }
    }

    fn catch_up(&mut self, tally: &mut Tally) -> Result<()> {
        for report in self.pause() {
            self.count(report?, tally);
        }
        let Some(Worker { agent: Some(first), algorithm, samples, .. }) = self.resting.first_mut() else {
            return Ok(());
        };
        algorithm.settle(first)?;
        self.agent.refresh(first);
        self.samples.clone_from(samples);
        Ok(())
    }
}

/// The workers' own agents are not saved. They are copied afresh, with new random streams.
impl<A: Agent> Stateful for Workers<A> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        if self.shift.is_some() {
            return Err(Error::Invalid("a run cannot be saved while its workers are running".into()));
        }
        state.section("workers", 1)?;
        state.value(&self.resting.len())?;
        state.settings(&self.resting[0].algorithm.settings())?;
        self.agent.save(state)?;
        self.metrics.save(state)?;
        self.resting
            .iter()
            .try_for_each(|worker| worker.sampler.save(state).and_then(|()| worker.algorithm.save(state)))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.pause();
        state.section("workers", 1)?;
        state.expect("the number of workers", &self.resting.len())?;
        state.settings("algo", &self.resting[0].algorithm.settings())?;
        self.agent.restore(state)?;
        self.metrics.restore(state)?;
        self.resting.iter_mut().try_for_each(|worker| {
            worker.agent = None;
            worker.sampler.restore(state).and_then(|()| worker.algorithm.restore(state))
        })
    }
}
