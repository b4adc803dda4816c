//! An agent of any kind, ready to act.

use std::fmt;

use rlburn_agents::{Agent, Mode, Weights};
use rlburn_core::{
    Array, Column, ColumnWriter, Element, EnvSpec, Error, Inputs, Policy, PolicyInput, PolicyOutput, Result, Seed,
    Space, Values,
};

/// What an agent picked, as its environment takes it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// The index of one of several actions.
    Discrete(i64),
    /// An index for each element of a multi-discrete or multi-binary action.
    MultiDiscrete(Vec<i64>),
    /// A vector within the environment's bounds.
    Continuous(Vec<f32>),
}

impl Action {
    /// The action, for [`Env::step`](rlburn_core::Env::step).
    pub fn values(&self) -> Values<'_> {
        match self {
            Self::Discrete(index) => Values::new(std::slice::from_ref(index)),
            Self::MultiDiscrete(indices) => Values::new(indices),
            Self::Continuous(vector) => Values::new(vector),
        }
    }
}

/// An [`Agent`], whatever its type.
trait AnyAgent: Policy {
    fn env_spec(&self) -> &EnvSpec;
    fn export(&self) -> Weights;
    fn copy(&self, seed: Seed, mode: Mode) -> TrainedAgent;
}

impl<A: Agent> AnyAgent for A {
    fn env_spec(&self) -> &EnvSpec {
        self.spec()
    }

    fn export(&self) -> Weights {
        self.weights()
    }

    fn copy(&self, seed: Seed, mode: Mode) -> TrainedAgent {
        TrainedAgent::in_mode(self.acting_copy(seed), mode)
    }
}

/// An agent that acts as it does when it is evaluated, in one episode at a time. [`load`](crate::load) gives one.
///
/// It normalises observations if it did in training, and keeps any recurrent state from one action to the next. As a
/// [`Policy`], it acts in many environments at once.
pub struct TrainedAgent {
    agent: Box<dyn AnyAgent>,
    /// What it is to be shown next.
    inputs: Inputs,
    columns: ColumnWriter,
    recorded: Vec<Array>,
}

impl TrainedAgent {
    pub(crate) fn new(agent: impl Agent) -> Self {
        Self::in_mode(agent, Mode::Eval)
    }

    fn in_mode(mut agent: impl Agent, mode: Mode) -> Self {
        agent.set_mode(mode);
        Self {
            inputs: Inputs::new(agent.spec(), 1),
            columns: ColumnWriter::new(agent.spec()).ignoring_metrics(),
            recorded: agent.columns().iter().map(|column| column.zeros(1)).collect(),
            agent: Box::new(agent),
        }
    }

    /// Picks an action for one observation: `f32`s for a vector, `i64`s for choices, and `u8`s for an image.
    pub fn act<T: Element>(&mut self, observation: &[T]) -> Result<Action> {
        if let Some(column) = self.spec().columns().first() {
            let problem = format!("this agent is also shown `{}`: give that through `act_with`", column.name);
            return Err(Error::Invalid(problem));
        }
        self.act_with(observation, |_| Ok(()))
    }

    /// As `act`, for an environment with further parts or an action mask. `write` gives those, as
    /// [`Env::write_columns`](rlburn_core::Env::write_columns) does. Any metrics are passed over.
    pub fn act_with<T: Element>(
        &mut self,
        observation: &[T],
        write: impl FnOnce(&mut ColumnWriter) -> Result<()>,
    ) -> Result<Action> {
        let spec = self.agent.env_spec();
        let shown = self.inputs.observation.values_mut().write(observation);
        let checked = shown.and_then(|()| spec.observation.check_members(Values::new(observation)));
        checked.map_err(|error| Error::Invalid(format!("the agent takes {}: {error}", spec.observation)))?;
        self.columns.clear();
        write(&mut self.columns)?;
        self.inputs.columns.copy_from(0, self.columns.columns()?)?;

        let mut action = spec.action.zeros(1);
        self.agent.step(self.inputs.view(0), PolicyOutput::new(&mut action, &mut self.recorded, 0..1))?;
        self.inputs.first[0] = false;
        self.inputs.prev_reward[0] = 0.0;
        self.inputs.prev_action.clone_from(&action);
        Ok(match self.spec().action {
            Space::Discrete { .. } => Action::Discrete(action.values().as_slice()?[0]),
            Space::Continuous { .. } => Action::Continuous(action.values().as_slice()?.to_vec()),
            _ => Action::MultiDiscrete(action.values().as_slice()?.to_vec()),
        })
    }

    /// Tells it the reward of its last action, which is otherwise taken to be 0. Only R2D1's agent reads that.
    pub fn give_reward(&mut self, reward: f32) {
        if !self.inputs.first[0] {
            self.inputs.prev_reward[0] = reward;
        }
    }

    /// Tells it that the next observation starts an episode, so that it forgets the last.
    pub fn reset(&mut self) {
        self.inputs = Inputs::new(self.spec(), 1);
    }

    /// A copy that remembers nothing, and explores as in training unless its input is that of an evaluation.
    #[doc(hidden)]
    pub fn exploring_copy(&self, seed: Seed) -> Self {
        self.agent.copy(seed, Mode::Sample)
    }

    /// The spaces that it was built for.
    pub fn spec(&self) -> &EnvSpec {
        self.agent.env_spec()
    }

    /// Its weights, as a file has them.
    pub fn weights(&self) -> Weights {
        self.agent.export()
    }

    /// The bytes of an ONNX file that maps a batch of observations, as the environment gives them, to its greedy
    /// actions, as the environment takes them. A torso or networks of your own are refused.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        crate::onnx::export(&self.weights(), self.spec()).map(|model| model.bytes)
    }
}

impl Policy for TrainedAgent {
    fn columns(&self) -> Vec<Column> {
        self.agent.columns()
    }

    fn remembers(&self) -> Option<&'static str> {
        self.agent.remembers()
    }

    fn step(&mut self, input: PolicyInput<'_>, output: PolicyOutput<'_>) -> Result<()> {
        self.agent.step(input, output)
    }
}

impl fmt::Debug for TrainedAgent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TrainedAgent").field("spec", self.spec()).finish_non_exhaustive()
    }
}
