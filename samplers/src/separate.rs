//! Environments that are objects of their own, and are shared out among threads.

use std::ops::Range;

use rayon::prelude::*;
use rlburn_core::{
    Array, ColumnWriter, Env, EnvSpec, Error, Inputs, Result, StateReader, StateWriter, Stateful, Values, ValuesMut,
};

use crate::slot::{Slot, catching};
use crate::stepper::Stepper;

pub(crate) struct SeparateEnvs {
    members: Vec<Member>,
    /// 0 for as many as there are threads.
    workers: usize,
}

struct Member {
    env: Box<dyn Env>,
    writes_columns: bool,
    columns: ColumnWriter,
}

/// Builds the environments with these numbers. Errors call each a `role`.
pub(crate) fn build<E: Env + 'static>(
    numbers: Range<usize>,
    make_env: &(impl Fn(usize) -> Result<E> + Sync),
    workers: usize,
    role: &str,
) -> Result<Vec<Box<dyn Env>>> {
    let build = |index| -> Result<Box<dyn Env>> {
        let env = catching(|| make_env(index)).map_err(|panic| Error::Failed(format!("{role} {index} {panic}")))??;
        Ok(Box::new(env))
    };
    let envs: Vec<Box<dyn Env>> = match workers {
        1 => numbers.map(build).collect::<Result<_>>()?,
        _ => numbers.into_par_iter().map(build).collect::<Result<_>>()?,
    };
    let first = envs[0].spec();
    first.check()?;
    envs.iter().enumerate().try_for_each(|(index, env)| check_is_like(&first, index, &env.spec()))?;
    Ok(envs)
}

fn check_is_like(first: &EnvSpec, index: usize, spec: &EnvSpec) -> Result<()> {
    if !spec.has_spaces_of(first) {
        let [own, first] =
            [spec, first].map(|spec| format!("{} and takes {}", spec.describe_observation(), spec.action));
        return Err(Error::Invalid(format!("environment {index} shows {own}, but the first shows {first}")));
    }
    if spec.metrics != first.metrics {
        let problem = format!("has the metrics {:?}, but the first has {:?}", spec.metrics, first.metrics);
        return Err(Error::Invalid(format!("environment {index} {problem}")));
    }
    Ok(())
}

impl Member {
    fn reset(&mut self, slot: &mut Slot, mut observation: ValuesMut<'_>) -> Result<()> {
        slot.start_episode();
        self.env.reset(&mut slot.rng, observation.reborrow())?;
        self.read_columns()?;
        slot.check_start(observation.as_values(), &self.columns)
    }

    fn step(&mut self, slot: &mut Slot, action: Values<'_>, mut observation: ValuesMut<'_>) -> Result<()> {
        let step = self.env.step(action, &mut slot.rng, observation.reborrow())?;
        self.read_columns()?;
        slot.record(step, observation.as_values(), &self.columns)?;
        if slot.step.needs_reset() { self.reset(slot, observation) } else { Ok(()) }
    }

    fn read_columns(&mut self) -> Result<()> {
        if !self.writes_columns {
            return Ok(());
        }
        self.columns.clear();
        self.env.write_columns(&mut self.columns)
    }
}

/// One environment's share of a step.
struct Job<'a> {
    index: usize,
    member: &'a mut Member,
    slot: &'a mut Slot,
    observation: ValuesMut<'a>,
}

impl SeparateEnvs {
    /// All `envs` are like `spec`.
    pub(crate) fn new(envs: Vec<Box<dyn Env>>, spec: &EnvSpec, workers: usize) -> Self {
        let member = |env| Member { env, writes_columns: spec.writes_columns(), columns: ColumnWriter::new(spec) };
        Self { members: envs.into_iter().map(member).collect(), workers }
    }

    /// Sets those environments going that are in other processes. Says whether there are any.
    fn begin_steps(&mut self, slots: &[Slot], actions: &Array) -> bool {
        let mut has_begun = false;
        for (index, member) in self.members.iter_mut().enumerate().filter(|(index, _)| !slots[*index].idle) {
            has_begun |= member.env.begin_step(actions.item(index));
        }
        has_begun
    }

    /// Shares the environments that are not idle among so many `workers`. `work` is given each one's index.
    fn for_each(
        &mut self,
        workers: usize,
        slots: &mut [Slot],
        inputs: &mut Inputs,
        work: impl Fn(usize, &mut Member, &mut Slot, ValuesMut<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = slots.len();
        let observations = inputs.observation.values_mut().split(count);
        let all = self.members.iter_mut().zip(slots.iter_mut()).zip(observations).enumerate();
        let all = all.map(|(index, ((member, slot), observation))| Job { index, member, slot, observation });
        let mut jobs = all.filter(|job| !job.slot.idle);
        let run = |Job { index, member, slot, observation }: &mut Job<'_>| {
            slot.guarded(|slot| work(*index, member, slot, observation.reborrow()))
        };
        if workers == 1 || count == 1 {
            jobs.try_for_each(|mut job| run(&mut job))?;
            drop(jobs);
        } else {
            let per_task = if workers == 0 { 1 } else { count.div_ceil(workers) };
            let mut jobs: Vec<_> = jobs.collect();
            jobs.par_chunks_mut(per_task).with_max_len(1).try_for_each(|jobs| jobs.iter_mut().try_for_each(run))?;
        }

        for (index, member) in self.members.iter().enumerate() {
            if member.writes_columns && !slots[index].idle {
                inputs.columns.copy_from(index, member.columns.columns()?)?;
            }
        }
        Ok(())
    }
}

impl Stepper for SeparateEnvs {
    fn steps_singly(&self) -> bool {
        true
    }

    fn reset(&mut self, slots: &mut [Slot], inputs: &mut Inputs) -> Result<()> {
        self.for_each(self.workers, slots, inputs, |_, member, slot, observation| member.reset(slot, observation))
    }

    fn step(&mut self, slots: &mut [Slot], actions: &Array, inputs: &mut Inputs) -> Result<()> {
        // More threads would only wait for those processes, and take their cores.
        let workers = if self.begin_steps(slots, actions) { 1 } else { self.workers };
        self.for_each(workers, slots, inputs, |index, member, slot, observation| {
            member.step(slot, actions.item(index), observation)
        })
    }

    fn save(&self, slots: &[Slot], state: &mut StateWriter) -> Result<()> {
        for (slot, member) in slots.iter().zip(&self.members) {
            slot.save(state)?;
            member.env.save(state)?;
        }
        Ok(())
    }

    fn restore(&mut self, slots: &mut [Slot], state: &mut StateReader) -> Result<()> {
        for (slot, member) in slots.iter_mut().zip(&mut self.members) {
            slot.restore(state)?;
            member.env.restore(state)?;
        }
        Ok(())
    }
}
