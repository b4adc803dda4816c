//! A run's evaluations.

use std::time::{Duration, Instant};

use rlburn_agents::{Agent, Mode};
use rlburn_core::{Episode, Error, Result, StateReader, StateWriter, Stateful};

use super::Runner;

/// The time between two reports of a long evaluation.
const PROGRESS_PERIOD: Duration = Duration::from_secs(10);

impl<A: Agent> Runner<A> {
    /// Gives nothing if the run is stopped meanwhile. The evaluation has then left no trace.
    pub(super) fn evaluate(&mut self) -> Result<Option<Vec<Episode>>> {
        let episodes = if self.ranks().is_first() { self.evaluate_here()? } else { None };
        self.ranks().broadcast(episodes)
    }

    fn evaluate_here(&mut self) -> Result<Option<Vec<Episode>>> {
        let Some(evaluator) = &mut self.evaluator else { return Ok(Some(Vec::new())) };
        let steps = self.journal.counters.now.steps;
        let agent = self.pipeline.agent_mut();
        let mut before = Vec::new();
        if self.stop.is_some() {
            let state = &mut StateWriter::new(&mut before);
            evaluator.save(state).and_then(|()| agent.save(state))?;
        }

        let stop = self.stop.clone().unwrap_or_default();
        let start = Instant::now();
        let mut next_report = PROGRESS_PERIOD;
        let mut played = 0;
        let mut ended = 0;
        agent.set_mode(Mode::Eval);
        let episodes = evaluator.watch(agent, steps, |step| {
            played += 1;
            ended += usize::from(step.transition.end.is_some());

            if start.elapsed() > next_report {
                next_report += PROGRESS_PERIOD;
                let progress = format!("evaluating: {played} steps played, and {ended} episodes have ended");
                self.journal.loggers.iter_mut().try_for_each(|logger| logger.note(&progress))?;
            }
            if stop.is_requested() { Err(Error::Failed("stopped".into())) } else { Ok(()) }
        });
        if episodes.is_err() && stop.is_requested() {
            let mut before = &before[..];
            let state = &mut StateReader::new(&mut before);
            return evaluator.restore(state).and_then(|()| agent.restore(state)).map(|()| None);
        }
        self.journal.counters.now.eval_seconds += start.elapsed().as_secs_f64();

        let episodes = episodes?;
        self.journal.write_evaluation(evaluator.latest())?;
        Ok(Some(episodes))
    }
}
