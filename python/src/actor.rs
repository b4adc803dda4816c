//! Saved weights that act on batches of flat arrays.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use rlburn::core::{Array, EnvSpec, Inputs, Policy, PolicyOutput, Rng, Seed};
use rlburn::gym::internal::layout_of;
use rlburn::internal::read_weights;
use rlburn::rand::RngExt;
use rlburn::{Error, Result, TrainedAgent};

use crate::errors::exception;

/// A step at which every schedule has ended.
const AFTER_TRAINING: u64 = 1 << 62;

/// An agent, and what it remembers of each row of a batch.
#[pyclass(frozen)]
pub(crate) struct Actor(Mutex<Acting>);

struct Acting {
    agent: TrainedAgent,
    /// Seeds its copies.
    rng: Rng,
    last_action: Option<Array>,
}

#[pymethods]
impl Actor {
    /// Gives any warnings too.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, device: &str, seed: u64) -> PyResult<(Self, Vec<String>)> {
        let load = || {
            let (file, damage) = read_weights(&path)?;
            let mut experiment = rlburn::Experiment::new().device(device)?.set("agent.eval_epsilon", 0)?;
            if file.own().is_some_and(|own| own.agent.contains_key("greedy_evaluation")) {
                experiment = experiment.set("agent.greedy_evaluation", true)?;
            }
            Ok((Self::copy_of(&experiment.load(&path)?, seed), Vec::from_iter(damage)))
        };
        py.detach(load).map_err(exception)
    }

    /// A copy that remembers nothing.
    fn copy(&self) -> Self {
        let mut acting = self.acting();
        let seed = acting.rng.random();
        Self::copy_of(&acting.agent, seed)
    }

    /// The JSON that `Layout.from_json` reads.
    fn layout(&self) -> String {
        serde_json::Value::from(layout_of(self.acting().agent.spec())).to_string()
    }

    fn remembers(&self) -> bool {
        self.acting().agent.remembers().is_some()
    }

    /// `arrays` are the main observation, each further part and any mask. `first` says where episodes start.
    fn act(&self, py: Python<'_>, arrays: Vec<PyBackedBytes>, first: Vec<bool>, is_greedy: bool) -> PyResult<Vec<u8>> {
        py.detach(|| self.acting().act(&arrays, first, is_greedy)).map_err(exception)
    }
}

impl Actor {
    fn copy_of(agent: &TrainedAgent, seed: u64) -> Self {
        let seed = Seed::new(seed);
        let acting = Acting { agent: agent.exploring_copy(seed), rng: seed.derive("copies").rng(), last_action: None };
        Self(Mutex::new(acting))
    }

    fn acting(&self) -> MutexGuard<'_, Acting> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Acting {
    fn act(&mut self, arrays: &[PyBackedBytes], first: Vec<bool>, is_greedy: bool) -> Result<Vec<u8>> {
        let rows = first.len();
        let mut inputs = read_inputs(self.agent.spec(), arrays, rows)?;
        if let Some(last_action) = self.last_action.take().filter(|last| last.len() == rows) {
            for row in (0..rows).filter(|&row| !first[row]) {
                inputs.prev_action.item_mut(row).copy_from(last_action.item(row))?;
            }
        }
        inputs.first = first;

        let mut input = inputs.view(AFTER_TRAINING);
        input.is_evaluation = is_greedy;
        let mut action = self.agent.spec().action.zeros(rows);
        let mut recorded = Vec::from_iter(self.agent.columns().iter().map(|column| column.zeros(rows)));
        self.agent.step(input, PolicyOutput::new(&mut action, &mut recorded, 0..rows))?;
        Ok(self.last_action.insert(action).values().as_bytes().to_vec())
    }
}

fn read_inputs(spec: &EnvSpec, arrays: &[PyBackedBytes], rows: usize) -> Result<Inputs> {
    let mut inputs = Inputs::new(spec, rows);
    for (array, bytes) in [&mut inputs.observation].into_iter().chain(inputs.columns.arrays_mut()).zip(arrays) {
        let room = array.values_mut().into_bytes();
        if room.len() != bytes.len() {
            return Err(Error::Invalid(format!("the agent takes {}", spec.describe_observation())));
        }
        room.copy_from_slice(bytes);
    }

    let in_observation = |error| Error::Invalid(format!("in the observation, {error}"));
    let columns = inputs.columns.view();
    spec.observation.check_members(inputs.observation.values()).map_err(in_observation)?;
    for (name, space) in &spec.parts {
        space.check_members(columns.require(name)?).map_err(in_observation)?;
    }
    (0..rows).filter_map(|row| columns.action_mask(row)).try_for_each(|mask| spec.action.check_mask(mask))?;
    Ok(inputs)
}
