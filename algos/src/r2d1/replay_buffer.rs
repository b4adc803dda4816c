//! R2D1's replay, in which a new sequence has a priority before it is ever trained on.

use std::ops::Range;

use rlburn_agents::OffPolicyAgent;
use rlburn_core::settings::within;
use rlburn_core::{Result, Samples, StateReader, StateWriter, Stateful};
use rlburn_models::{Device, Upload, tensor, values};
use rlburn_replay::{SampleId, SequenceConfig, SequenceReplay, TdInputs};

use crate::{R2d1, ReplayBuffer, Sampled, Sequences};

/// A [`SequenceReplay`] with the input priorities of an [`R2d1`] loss.
pub struct R2d1Replay {
    replay: SequenceReplay,
    loss: R2d1,
    /// The steps of a new sequence that give its priority, if any do.
    scored_steps: Option<Range<usize>>,
}

impl R2d1Replay {
    /// Checks that the settings of the two fit each other.
    pub fn new(replay: SequenceReplay, loss: &R2d1) -> Result<Self> {
        let SequenceConfig { burn_in_steps, sequence_steps, state_interval, .. } = replay.shape();
        let steps = match burn_in_steps.checked_div(state_interval) {
            None => burn_in_steps..burn_in_steps + sequence_steps,
            Some(usual_shift) => {
                let shift = loss.config.input_priority_shift.unwrap_or(usual_shift);
                within(
                    "algo.input_priority_shift",
                    shift,
                    0..(burn_in_steps + sequence_steps).div_ceil(state_interval),
                )?;
                shift * state_interval..(shift + 1) * state_interval
            }
        };
        let scored_steps = (loss.config.input_priorities && replay.is_prioritized()).then_some(steps);
        Ok(Self { replay: replay.keeping("state", "q"), loss: loss.clone(), scored_steps })
    }
}

impl R2d1 {
    /// The priority that the loss would give these steps, with the best Q that was acted on in the place of
    /// `Q̄(s′, a*)`.
    fn input_priority(&self, steps: &[TdInputs]) -> f32 {
        let column = |field: fn(&TdInputs) -> f32| {
            tensor(&Vec::from_iter(steps.iter().map(field)), [steps.len(), 1], &Device::flex())
        };
        let [reward, discount] = [column(|step| step.reward), column(|step| step.discount)];
        let delta = self.target(reward, discount, column(|step| step.next_value)) - column(|step| step.q);
        values(self.over_sequences(delta, column(|_| 1.0)).priorities)[0]
    }
}

impl<A: OffPolicyAgent> ReplayBuffer<A> for R2d1Replay {
    type Minibatch = Sequences;

    fn bytes_when_full(&self, samples: &Samples) -> u64 {
        self.replay.bytes_when_full(samples)
    }

    fn bytes_to_come(&self, samples: &Samples, steps: u64) -> Option<u64> {
        Some(self.replay.bytes_to_come(samples, steps))
    }

    fn append(&mut self, _: &A, samples: &Samples) -> Result<()> {
        for id in self.replay.append(samples)? {
            let steps = self.scored_steps.clone().map_or(Vec::new(), |steps| self.replay.td_inputs(id, steps));
            if !steps.is_empty() {
                self.replay.set_priorities(&[id], &[self.loss.input_priority(&steps)])?;
            }
        }
        Ok(())
    }

    fn can_draw(&self) -> bool {
        self.replay.can_sample()
    }

    fn draw(&mut self, agent: &mut A, len: usize, steps: u64, are_first: bool) -> Result<Sampled<Sequences>> {
        let is_prioritized = self.replay.is_prioritized();
        let batch = self.replay.sample(len, steps)?;
        if are_first {
            agent.calibrate(batch.observation.items(0..len));
        }
        Upload::together(agent.device(), |upload| {
            let sampled = Sampled::new(Sequences::upload(batch, agent.spec(), upload)?);
            Ok(sampled.weighted_in(upload, is_prioritized, &batch.weight, &batch.ids))
        })
    }

    fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        self.replay.set_priorities(ids, priorities)
    }

    fn n_step(&self) -> usize {
        self.replay.returns().n_step
    }

    fn steps_per_sample(&self) -> usize {
        self.replay.shape().burn_in_steps + self.replay.shape().sequence_steps
    }
}

impl Stateful for R2d1Replay {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.replay.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.replay.restore(state)
    }
}
