//! Environments that step together, and what the policy will be shown of them next.

use std::ops::Range;

use rand::RngExt;
use rlburn_core::settings::within;
use rlburn_core::{Array, Env, EnvSpec, Inputs, PolicyInput, Result, Seed, StateReader, StateWriter, Stateful, VecEnv};

use crate::MAX_ENVS;
use crate::separate::SeparateEnvs;
use crate::slot::{Rules, Slot};
use crate::stepper::Stepper;
use crate::vector::Vector;

pub(crate) struct Group {
    pub(crate) spec: EnvSpec,
    /// The numbers of its environments.
    pub(crate) envs: Range<usize>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) inputs: Inputs,
    /// What each environment is to do at the next `step`.
    pub(crate) action: Array,
    stepper: Box<dyn Stepper>,
}

impl Group {
    /// At least one environment, numbered from `first` on. Their episodes have yet to be started.
    pub(crate) fn of_envs(envs: Vec<Box<dyn Env>>, first: usize, workers: usize, rules: Rules, seed: Seed) -> Self {
        let spec = envs[0].spec();
        let numbers = first..first + envs.len();
        let stepper = SeparateEnvs::new(envs, &spec, workers);
        Self::new(stepper, spec, numbers, rules, seed)
    }

    /// The environments of a vector environment. Their episodes have yet to be started.
    pub(crate) fn of_vector(env: impl VecEnv + 'static, rules: Rules, seed: Seed) -> Result<Self> {
        let spec = env.spec();
        let numbers = 0..env.envs();
        spec.check()?;
        within("VecEnv::envs", numbers.len(), 1..=MAX_ENVS)?;
        Ok(Self::new(Vector::new(env), spec, numbers, rules, seed))
    }

    fn new(stepper: impl Stepper + 'static, spec: EnvSpec, envs: Range<usize>, rules: Rules, seed: Seed) -> Self {
        Self {
            slots: envs.clone().map(|index| Slot::new(index, &spec, rules, seed)).collect(),
            inputs: Inputs::new(&spec, envs.len()),
            action: spec.action.zeros(envs.len()),
            stepper: Box::new(stepper),
            spec,
            envs,
        }
    }

    /// Whether one environment can stand still, or be reset, while the others go on.
    pub(crate) fn steps_singly(&self) -> bool {
        self.stepper.steps_singly()
    }

    /// What to show a policy, when these are some of `total_envs` environments.
    pub(crate) fn view(&self, total_envs: usize, steps: u64) -> PolicyInput<'_> {
        let mut input = self.inputs.view(steps);
        input.envs = self.envs.clone();
        input.total_envs = total_envs;
        input
    }

    /// Starts a new episode in each environment.
    pub(crate) fn reset(&mut self) -> Result<()> {
        self.inputs = Inputs::new(&self.spec, self.slots.len());
        self.wake();
        self.stepper.reset(&mut self.slots, &mut self.inputs)
    }

    /// Leaves no environment idle.
    pub(crate) fn wake(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.idle = false);
    }

    /// Has each environment that is not idle take its `action`.
    pub(crate) fn step(&mut self) -> Result<()> {
        if self.spec.has_action_mask {
            self.check_actions_are_legal()?;
        }
        self.stepper.step(&mut self.slots, &self.action, &mut self.inputs)?;
        for (index, slot) in self.slots.iter().enumerate().filter(|(_, slot)| !slot.idle) {
            let has_ended = slot.step.end.is_some();
            let prev_action = self.inputs.prev_action.item_mut(index);
            self.inputs.first[index] = has_ended;
            self.inputs.prev_reward[index] = if has_ended { 0.0 } else { slot.step.reward };
            if has_ended { prev_action.into_bytes().fill(0) } else { prev_action.copy_from(self.action.item(index))? }
        }
        Ok(())
    }

    fn check_actions_are_legal(&self) -> Result<()> {
        for (index, slot) in self.slots.iter().enumerate().filter(|(_, slot)| !slot.idle) {
            let action = self.action.item(index);
            if !self.spec.action.is_legal(self.inputs.columns.view().action_mask(index).unwrap_or_default(), action)? {
                let action = action.as_slice::<i64>()?;
                return Err(slot.failure(&format!("was given the action {action:?}, which its action mask forbids")));
            }
        }
        Ok(())
    }

    /// Has each environment that is not idle take a random, legal action.
    pub(crate) fn step_at_random(&mut self) -> Result<()> {
        for (index, slot) in self.slots.iter_mut().enumerate().filter(|(_, slot)| !slot.idle) {
            let mask = self.inputs.columns.view().action_mask(index);
            self.spec.action.sample_legal(mask, &mut slot.rng, self.action.item_mut(index))?;
        }
        self.step()
    }

    /// Has each environment take from 1 to `max_steps` random actions, so that their episodes do not run in phase.
    /// Those of a vector environment all take as many as the first.
    pub(crate) fn decorrelate(&mut self, max_steps: usize) -> Result<()> {
        let mut counts: Vec<usize> = self.slots.iter_mut().map(|slot| slot.rng.random_range(1..=max_steps)).collect();
        if !self.steps_singly() {
            counts = vec![counts[0]; counts.len()];
        }
        for step in 0..counts.iter().copied().max().unwrap_or(0) {
            self.slots.iter_mut().zip(&counts).for_each(|(slot, count)| slot.idle = step >= *count);
            self.step_at_random()?;
        }
        self.wake();
        Ok(())
    }
}

impl Stateful for Group {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&(&self.spec.id, &self.envs))?;
        state.settings(&self.spec.settings)?;
        self.inputs.save(state)?;
        self.stepper.save(&self.slots, state)
    }

    /// If the environments had declined to save, their episodes start afresh.
    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.expect("the environment, and its numbers,", &(self.spec.id.clone(), self.envs.clone()))?;
        state.settings("env", &self.spec.settings)?;
        self.inputs.restore(state)?;
        let declined = state.declined().len();
        self.stepper.restore(&mut self.slots, state)?;
        if state.declined().len() > declined { self.reset() } else { Ok(()) }
    }
}
