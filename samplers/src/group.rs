//! Environments that step together, and what the policy will be shown of them next.

use std::ops::Range;

use rand::RngExt;
use rayon::prelude::*;
use rlburn_core::{
    Array, Env, EnvSpec, Error, Inputs, PolicyInput, Result, Seed, StateReader, StateWriter, Stateful, Values,
    ValuesMut,
};

use crate::slot::{Rules, Slot};

pub(crate) struct Group {
    pub(crate) spec: EnvSpec,
    /// The numbers of its environments.
    pub(crate) envs: Range<usize>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) inputs: Inputs,
    /// What each environment is to do at the next `step`.
    pub(crate) action: Array,
    /// 0 for as many as there are threads.
    workers: usize,
}

impl Group {
    /// Builds the environments, which must be at least one. Their games have yet to be started.
    pub(crate) fn new<E: Env + 'static>(
        envs: Range<usize>,
        make_env: &(impl Fn(usize) -> Result<E> + Sync),
        workers: usize,
        rules: Rules,
        seed: Seed,
    ) -> Result<Self> {
        let build = |index| Slot::new(index, make_env, rules, seed);
        let slots: Vec<Slot> = match workers {
            1 => envs.clone().map(build).collect::<Result<_>>()?,
            _ => envs.clone().into_par_iter().map(build).collect::<Result<_>>()?,
        };
        let spec = slots[0].env.spec();
        let (inputs, action) = (Inputs::new(&spec, envs.len()), spec.action.zeros(envs.len()));
        let group = Self { spec, envs, slots, inputs, action, workers };
        group.check_spaces(&group.spec)?;
        Ok(group)
    }

    /// Checks that every environment has the spaces of `first`.
    pub(crate) fn check_spaces(&self, first: &EnvSpec) -> Result<()> {
        let describe = |spec: &EnvSpec| format!("{} and takes {}", spec.observation, spec.action);
        for (index, spec) in self.envs.clone().zip(self.slots.iter().map(|slot| slot.env.spec())) {
            if (&spec.observation, &spec.action) != (&first.observation, &first.action) {
                let (own, first) = (describe(&spec), describe(first));
                return Err(Error::Invalid(format!("environment {index} shows {own}, but the first shows {first}")));
            }
        }
        Ok(())
    }

    /// What to show a policy, when these are some of `total_envs` environments.
    pub(crate) fn view(&self, total_envs: usize, steps: u64) -> PolicyInput<'_> {
        let mut input = self.inputs.view(steps);
        (input.envs, input.total_envs) = (self.envs.clone(), total_envs);
        input
    }

    /// Starts a new game in each environment.
    pub(crate) fn reset(&mut self) -> Result<()> {
        self.inputs = Inputs::new(&self.spec, self.slots.len());
        self.wake();
        self.for_each(|slot, _, observation| slot.reset(observation))
    }

    /// Leaves no environment idle.
    pub(crate) fn wake(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.idle = false);
    }

    /// Has each environment that is not idle take its `action`.
    pub(crate) fn step(&mut self) -> Result<()> {
        self.for_each(Slot::step)?;
        for (index, slot) in self.slots.iter().enumerate().filter(|(_, slot)| !slot.idle) {
            let (ended, prev_action) = (slot.step.end.is_some(), self.inputs.prev_action.item_mut(index));
            self.inputs.first[index] = ended;
            self.inputs.prev_reward[index] = if ended { 0.0 } else { slot.step.reward };
            if ended { prev_action.into_bytes().fill(0) } else { prev_action.copy_from(self.action.item(index))? }
        }
        Ok(())
    }

    /// Has each environment take from 1 to `most_steps` random actions, so that their games do not run in phase.
    pub(crate) fn decorrelate(&mut self, most_steps: usize) -> Result<()> {
        let counts: Vec<usize> = self.slots.iter_mut().map(|slot| slot.rng.random_range(1..=most_steps)).collect();
        for step in 0..most_steps {
            for (index, slot) in self.slots.iter_mut().enumerate() {
                slot.idle = step >= counts[index];
                if !slot.idle {
                    self.spec.action.sample(&mut slot.rng, self.action.item_mut(index))?;
                }
            }
            self.step()?;
        }
        self.wake();
        Ok(())
    }

    /// Shares the environments that are not idle among the workers. `work` gets each one's action and observation.
    fn for_each(&mut self, work: impl Fn(&mut Slot, Values<'_>, ValuesMut<'_>) -> Result<()> + Sync) -> Result<()> {
        let count = self.slots.len();
        let observations = self.inputs.observation.values_mut().split(count);
        let mut jobs = self.slots.iter_mut().zip(observations).enumerate().filter(|(_, (slot, _))| !slot.idle);
        let run = |(index, (slot, observation)): &mut (usize, (&mut Slot, ValuesMut<'_>))| {
            work(slot, self.action.item(*index), observation.reborrow())
        };
        if self.workers == 1 || count == 1 {
            return jobs.try_for_each(|mut job| run(&mut job));
        }
        let share = if self.workers == 0 { 1 } else { count.div_ceil(self.workers) };
        let mut jobs: Vec<_> = jobs.collect();
        jobs.par_chunks_mut(share).with_max_len(1).try_for_each(|jobs| jobs.iter_mut().try_for_each(run))
    }
}

impl Stateful for Group {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&(&self.spec.id, &self.envs))?;
        state.settings(&self.spec.settings)?;
        self.inputs.save(state)?;
        self.slots.iter().try_for_each(|slot| slot.save(state))
    }

    /// If the environments had declined to save, their games start afresh.
    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.expect("the environment, and its numbers,", &(self.spec.id.clone(), self.envs.clone()))?;
        state.settings("env", &self.spec.settings)?;
        self.inputs.restore(state)?;
        let declined = state.declined().len();
        self.slots.iter_mut().try_for_each(|slot| slot.restore(state))?;
        if state.declined().len() > declined { self.reset() } else { Ok(()) }
    }
}
