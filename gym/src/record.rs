//! Reading what `worker/records.py` wrote of one environment, and stacking its frames.

use rlburn_core::{Array, ColumnWriter, EnvSpec, Result, StateReader, StateWriter, Stateful, Step, ValuesMut};

use crate::protocol::Bytes;

/// What one environment gave last.
#[derive(Clone)]
pub(crate) struct Record {
    frames: usize,
    /// One item each: the stack of the main observation, and of each further part.
    main: Array,
    parts: Vec<(&'static str, Array)>,
    /// Empty if there is none.
    action_mask: Vec<u8>,
    /// NaN stands for none.
    metrics: Vec<(&'static str, f32)>,
}

impl Record {
    /// For an environment like `spec`, in which each part is a stack of `frames`.
    pub(crate) fn new(spec: &EnvSpec, frames: usize) -> Self {
        Self {
            frames,
            main: spec.observation.zeros(1),
            parts: spec.parts.iter().map(|(name, space)| (*name, space.zeros(1))).collect(),
            action_mask: vec![1; if spec.has_action_mask { spec.action.choices().sum() } else { 0 }],
            metrics: spec.metrics.iter().map(|&name| (name, f32::NAN)).collect(),
        }
    }

    /// Reads what a reset gave. Each stack is filled with its first frame.
    pub(crate) fn read_start(&mut self, reply: &mut Bytes<'_>) -> Result<()> {
        self.metrics.iter_mut().for_each(|(_, value)| *value = f32::NAN);
        self.read_observation(reply, self.frames)
    }

    /// Reads what a step gave.
    pub(crate) fn read_step(&mut self, reply: &mut Bytes<'_>) -> Result<Step> {
        let step = self.read_outcome(reply)?;
        self.read_observation(reply, 1).map(|()| step)
    }

    /// Reads a step that a vector environment spent on a reset.
    pub(crate) fn read_resetting_step(&mut self, reply: &mut Bytes<'_>) -> Result<()> {
        self.read_outcome(reply)?;
        self.read_start(reply)
    }

    fn read_outcome(&mut self, reply: &mut Bytes<'_>) -> Result<Step> {
        let step = Step::new(reply.float()?).terminated_if(reply.flag()?).truncated_if(reply.flag()?);
        for (_, value) in &mut self.metrics {
            *value = reply.float()?;
        }
        Ok(step)
    }

    /// Pushes so many `copies` of each new frame onto its stack.
    fn read_observation(&mut self, reply: &mut Bytes<'_>, copies: usize) -> Result<()> {
        for stack in [&mut self.main].into_iter().chain(self.parts.iter_mut().map(|(_, stack)| stack)) {
            let stack = stack.values_mut().into_bytes();
            let frame = reply.take(stack.len() / self.frames)?;
            stack.copy_within(copies * frame.len().., 0);
            stack.rchunks_exact_mut(frame.len()).take(copies).for_each(|newest| newest.copy_from_slice(frame));
        }
        let mask = reply.take(self.action_mask.len())?;
        self.action_mask.copy_from_slice(mask);
        Ok(())
    }

    pub(crate) fn write_observation(&self, observation: ValuesMut<'_>) -> Result<()> {
        observation.copy_from(self.main.values())
    }

    pub(crate) fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        for (name, stack) in &self.parts {
            columns.part_values(name, stack.values())?;
        }
        if !self.action_mask.is_empty() {
            columns.action_mask(self.action_mask.iter().map(|&flag| flag != 0))?;
        }
        let mut given = self.metrics.iter().filter(|(_, value)| value.is_finite());
        given.try_for_each(|&(name, value)| columns.metric(name, value))
    }
}

/// Only the stacks outlast a step.
impl Stateful for Record {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.main.save(state)?;
        self.parts.iter().try_for_each(|(_, stack)| stack.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.main.restore(state)?;
        self.parts.iter_mut().try_for_each(|(_, stack)| stack.restore(state))
    }
}

#[cfg(test)]
mod tests {
    use rlburn_core::{End, Space};

    use super::*;

    #[test]
    fn a_stack_starts_full_of_the_first_frame_and_keeps_the_oldest_first() {
        let images = Space::Image { frames: 3, channels: 1, height: 1, width: 2 };
        let mut record = Record::new(&EnvSpec::new("two pixels", images, Space::Discrete { count: 2 }), 3);
        record.read_start(&mut Bytes(&[1, 2])).unwrap();
        assert_eq!(record.main.values().as_bytes(), [1, 2, 1, 2, 1, 2]);

        let step = |flags: [u8; 2], frame: [u8; 2]| [&0.5f32.to_le_bytes()[..], &flags, &frame].concat();
        assert_eq!(record.read_step(&mut Bytes(&step([0, 1], [3, 4]))).unwrap().end, Some(End::Truncated));
        assert_eq!(record.read_step(&mut Bytes(&step([1, 1], [5, 6]))).unwrap().end, Some(End::Terminated));
        assert_eq!(record.main.values().as_bytes(), [1, 2, 3, 4, 5, 6]);
        assert!(record.read_start(&mut Bytes(&[1])).is_err());
    }
}
