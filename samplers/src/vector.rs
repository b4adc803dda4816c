//! Environments that one object steps together.

use rlburn_core::{
    Array, ColumnWriter, Error, Inputs, Result, Rng, StateReader, StateWriter, Stateful, Step, Values, VecEnv,
    VecOutput,
};

use crate::slot::{Slot, attempt};
use crate::stepper::Stepper;

/// Its idle environments go on stepping, and are shown to the policy, but count for nothing.
pub(crate) struct Vector<E> {
    env: E,
    output: VecOutput,
    /// For each environment, whether its next step will only reset it.
    awaits_reset: Vec<bool>,
}

impl<E: VecEnv> Vector<E> {
    pub(crate) fn new(env: E) -> Self {
        Self { output: VecOutput::new(&env.spec(), env.envs()), awaits_reset: vec![false; env.envs()], env }
    }

    /// Lends the slots' random streams and the output to `work`.
    fn call(
        &mut self,
        slots: &mut [Slot],
        work: impl FnOnce(&mut E, &mut [Rng], &mut VecOutput) -> Result<()>,
    ) -> Result<()> {
        let mut rngs: Vec<Rng> = slots.iter().map(|slot| slot.rng.clone()).collect();
        self.output.clear();
        let outcome = attempt(|| work(&mut self.env, &mut rngs, &mut self.output));
        slots.iter_mut().zip(rngs).for_each(|(slot, rng)| slot.rng = rng);

        let VecOutput { observation, columns, steps, .. } = &self.output;
        let is_whole = [observation.len(), columns.len(), steps.len()] == [slots.len(); 3];
        let outcome = outcome.and(if is_whole { Ok(()) } else { Err("changed the length of its output".into()) });
        outcome.map_err(|problem| Error::Failed(format!("the vector environment {} {problem}", self.env.spec().id)))
    }

    /// Takes what the last step gave for environment number `index`.
    fn read_step(&mut self, index: usize, slot: &mut Slot, inputs: &mut Inputs) -> Result<()> {
        let now = (self.output.observation.item(index), &self.output.columns[index]);
        slot.was_resetting = std::mem::take(&mut self.awaits_reset[index]);
        if slot.was_resetting {
            slot.step = Step::new(0.0).terminated_if(true);
            slot.finished = None;
            return start(index, slot, now, inputs);
        }

        let step = self.output.steps[index];
        slot.record(step, now.0, now.1)?;
        match (step.needs_reset(), self.output.restarted(index)) {
            (false, None) => show(index, now, inputs),
            (false, Some(_)) => Err(Error::Invalid("it restarted, but its step ended no episode".into())),
            (true, Some(first)) => start(index, slot, first, inputs),
            // The policy is shown the old observation once more, since no action need be legal in the last.
            (true, None) => {
                self.awaits_reset[index] = true;
                Ok(())
            }
        }
    }
}

/// An observation, and what came with it.
type Shown<'a> = (Values<'a>, &'a ColumnWriter);

fn start(index: usize, slot: &mut Slot, (observation, columns): Shown<'_>, inputs: &mut Inputs) -> Result<()> {
    slot.start_episode();
    slot.check_start(observation, columns)?;
    show(index, (observation, columns), inputs)
}

fn show(index: usize, (observation, columns): Shown<'_>, inputs: &mut Inputs) -> Result<()> {
    inputs.observation.item_mut(index).copy_from(observation)?;
    inputs.columns.copy_from(index, columns.columns()?)
}

impl<E: VecEnv> Stepper for Vector<E> {
    fn steps_singly(&self) -> bool {
        false
    }

    fn reset(&mut self, slots: &mut [Slot], inputs: &mut Inputs) -> Result<()> {
        self.call(slots, E::reset)?;
        self.awaits_reset.fill(false);
        for (index, slot) in slots.iter_mut().enumerate() {
            let first = (self.output.observation.item(index), &self.output.columns[index]);
            slot.guarded(|slot| start(index, slot, first, inputs))?;
        }
        Ok(())
    }

    fn step(&mut self, slots: &mut [Slot], actions: &Array, inputs: &mut Inputs) -> Result<()> {
        self.call(slots, |env, rngs, output| env.step(actions, rngs, output))?;
        for (index, slot) in slots.iter_mut().enumerate() {
            slot.guarded(|slot| self.read_step(index, slot, inputs))?;
        }
        Ok(())
    }

    fn save(&self, slots: &[Slot], state: &mut StateWriter) -> Result<()> {
        state.section("vector", 1)?;
        for (slot, awaits_reset) in slots.iter().zip(&self.awaits_reset) {
            slot.save(state)?;
            state.value(awaits_reset)?;
        }
        self.env.save(state)
    }

    fn restore(&mut self, slots: &mut [Slot], state: &mut StateReader) -> Result<()> {
        state.section("vector", 1)?;
        for (slot, awaits_reset) in slots.iter_mut().zip(&mut self.awaits_reset) {
            slot.restore(state)?;
            *awaits_reset = state.value()?;
        }
        self.env.restore(state)
    }
}
