//! All that a training loop reports and stores: its counters, its loggers and its folder.

use rlburn_agents::{Agent, Weights};
use rlburn_core::{Error, Metrics, Ranks, Result, Stateful};
use rlburn_samplers::Evaluation;

use crate::counters::Counters;
use crate::folder::{Restored, RunState, Status};
use crate::{Logger, Progress, Row, RunFolder};

pub(crate) struct Journal {
    pub(crate) counters: Counters,
    pub(crate) loggers: Vec<Box<dyn Logger>>,
    pub(crate) folder: Option<RunFolder>,
    pub(crate) ranks: Ranks,
    pub(crate) total_steps: u64,
}

/// What is left to do once a run has entered its folder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entered {
    /// It had finished.
    Finished,
    /// It goes on from a checkpoint.
    Resumed,
    /// It must save a checkpoint before it goes on.
    Unsaved,
}

impl Journal {
    pub(crate) fn new(ranks: Ranks, total_steps: u64) -> Self {
        Self { counters: Counters::default(), loggers: Vec::new(), folder: None, ranks, total_steps }
    }

    pub(crate) fn steps(&self) -> u64 {
        self.counters.now.steps
    }

    pub(crate) fn progress(&self) -> Progress {
        let Counters { now, recent_score, .. } = self.counters;
        let total_steps = self.total_steps;
        Progress {
            steps: now.steps,
            total_steps,
            updates: now.updates,
            seconds: now.train_seconds,
            score: recent_score,
        }
    }

    /// Only rank 0 has loggers.
    pub(crate) fn add_logger(&mut self, logger: impl Logger + 'static) {
        if self.ranks.is_first() {
            self.loggers.push(Box::new(logger));
        }
    }

    pub(crate) fn show_progress(&mut self) {
        let progress = self.progress();
        self.loggers.iter_mut().for_each(|logger| logger.progress(&progress));
    }

    pub(crate) fn tell(&mut self, mut news: impl FnMut(&mut dyn Logger) -> Result<()>) -> Result<()> {
        self.folder.iter_mut().try_for_each(|folder| news(folder))?;
        self.loggers.iter_mut().try_for_each(|logger| news(&mut **logger))
    }

    pub(crate) fn note(&mut self, text: &str) -> Result<()> {
        self.tell(|logger| logger.note(text))
    }

    pub(crate) fn warn(&mut self, text: &str) -> Result<()> {
        log::warn!("{text}");
        self.note(&format!("warning: {text}"))
    }

    /// Passes on the warnings that an algorithm has left among its `metrics`.
    pub(crate) fn pass_on_warnings(&mut self, metrics: &mut Metrics) -> Result<()> {
        metrics.take_warnings().iter().try_for_each(|text| self.warn(&format!("at step {}, {text}", self.steps())))
    }

    /// Whether a multiple of `period`, or the run's end, has been passed since the last row.
    pub(crate) fn is_row_due(&self, period: u64) -> bool {
        let logged = self.counters.at_last_row.steps;
        passes(period, logged, self.steps()) || self.steps() >= self.total_steps && self.steps() > logged
    }

    /// Writes a row, and saves the agent's weights as the latest and, if they score best, as the best.
    pub(crate) fn write_row(&mut self, row: &Row, agent: &impl Agent) -> Result<()> {
        let files = [RunFolder::save_latest, RunFolder::save_best];
        let is_best = self.counters.is_best_so_far(row);
        self.save_weights(agent, if is_best { &files } else { &files[..1] })?;
        self.tell(|logger| logger.row(row))?;
        self.save_status(RunState::Running)
    }

    pub(crate) fn write_evaluation(
        &mut self,
        Evaluation { episodes, truncated, metrics, .. }: &Evaluation,
    ) -> Result<()> {
        let steps = self.steps();
        self.tell(|logger| logger.evaluation(steps, episodes))?;
        if *truncated > 0 {
            self.note(&format!("a step limit cut off {truncated} of those {} episodes", episodes.len()))?;
        }
        metrics
            .iter()
            .try_for_each(|(name, mean)| self.note(&format!("the mean `{name}` in those episodes was {mean:.4}")))
    }

    /// Exports the weights once, for each of these ways of saving them.
    pub(crate) fn save_weights(
        &self,
        agent: &impl Agent,
        saves: &[fn(&RunFolder, &Weights) -> Result<()>],
    ) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let weights = self.finite_weights(agent)?;
        saves.iter().try_for_each(|save| save(folder, &weights))
    }

    pub(crate) fn finite_weights(&self, agent: &impl Agent) -> Result<Weights> {
        let mut weights = agent.weights();
        weights.steps = self.steps();
        match weights.tensors.entries.iter().find(|entry| !entry.values.iter().all(|value| value.is_finite())) {
            Some(entry) => {
                Err(Error::Failed(format!("a weight of `{}` is not finite at step {}", entry.key, weights.steps)))
            }
            None => Ok(weights),
        }
    }

    /// Saves the latest `weights` too, so that they are never older than a checkpoint.
    pub(crate) fn save_checkpoint(&self, run: &dyn Stateful, weights: &Weights, with_replay: bool) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        folder.save_checkpoint(weights.steps, run, with_replay)?;
        folder.save_latest(weights)
    }

    pub(crate) fn save_status(&self, state: RunState) -> Result<()> {
        let status = Status { state, steps: self.steps(), total_steps: self.total_steps };
        self.folder.iter().try_for_each(|folder| folder.save_status(status))
    }

    /// Says in the folder that the run is going on, with the settings that its checkpoint has.
    pub(crate) fn mark_as_running(&self) -> Result<()> {
        self.folder.iter().try_for_each(RunFolder::publish_config)?;
        self.save_status(RunState::Running)
    }

    /// The first error is the one to report, even if the folder cannot take it.
    pub(crate) fn record_failure(&mut self, error: &Error) {
        let _ = self.save_status(RunState::Failed);
        let _ = self.folder.iter_mut().try_for_each(|folder| folder.note(&format!("failed: {error}")));
    }

    /// Brings the folder back to the checkpoint that `agent` and the rest were `restored` from, or else to the start.
    /// `caveat` says why going on from there will not be exact, if it will not.
    pub(crate) fn enter(
        &mut self,
        restored: Option<Restored>,
        agent: &impl Agent,
        caveat: Option<String>,
    ) -> Result<Entered> {
        let steps = self.steps();
        let Some(folder) = &mut self.folder else { return Ok(Entered::Resumed) };
        let warning = folder.take_warning();
        let needs_checkpoint = match restored {
            None => {
                if let Some(aside) = folder.start_afresh()? {
                    let moved = format!("its weights and logs so far were moved to {}", aside.display());
                    self.warn(&format!("the run has no checkpoint, so it starts again from step 0: {moved}"))?;
                }
                true
            }
            Some(restored) => {
                folder.extend_to(self.total_steps)?;
                if let Some(aside) = folder.roll_back(&restored, &agent.weights())? {
                    let aside = aside.display();
                    self.note(&format!("what is newer than the checkpoint of step {steps} was moved to {aside}"))?;
                }
                self.save_weights(agent, &[RunFolder::save_latest])?;
                if restored.was_finished && steps >= self.total_steps {
                    self.note(&format!("the run finished at step {steps}; to go on, ask for more steps"))?;
                    return Ok(Entered::Finished);
                }
                self.announce(&restored, caveat)?;
                restored.was_finished || restored.settings_changed
            }
        };
        warning.iter().try_for_each(|warning| self.warn(warning))?;
        Ok(if needs_checkpoint { Entered::Unsaved } else { Entered::Resumed })
    }

    fn announce(&mut self, restored: &Restored, caveat: Option<String>) -> Result<()> {
        let steps = self.steps();
        let damages = Vec::from_iter(restored.damaged.iter().map(|(_, damage)| damage.to_string()));
        for damage in self.ranks.gather(damages)?.concat() {
            self.warn(&format!("{damage}; an earlier checkpoint is used"))?;
        }
        self.tell(|logger| logger.resumed(steps).and_then(|()| logger.note(&format!("resuming at step {steps}"))))?;

        let mut lacking = restored.declined.clone();
        lacking.sort_unstable();
        lacking.dedup();
        let lack = (!lacking.is_empty())
            .then(|| format!("this is not exact, since the checkpoint lacks {}", lacking.join(", ")));
        lack.or(caveat).filter(|_| steps > 0).map_or(Ok(()), |warning| self.warn(&warning))
    }
}

/// Whether a multiple of `period` lies after `before` and up to `now`. With a period of 0, none ever does.
pub(crate) fn passes(period: u64, before: u64, now: u64) -> bool {
    now.checked_div(period) > before.checked_div(period)
}
