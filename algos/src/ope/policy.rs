//! The policy that is to be judged.

use rlburn_agents::{Agent, Mode};
use rlburn_core::{EnvSpec, Error, Inputs, Policy, PolicyOutput, Result, Space, Values};

type Probabilities<'a> = Box<dyn FnMut(&Inputs) -> Result<Vec<f32>> + 'a>;

/// π: the probability of each discrete action, given an observation and nothing else.
pub struct TargetPolicy<'a> {
    pub(super) spec: EnvSpec,
    pub(super) actions: usize,
    probabilities: Probabilities<'a>,
}

impl<'a> TargetPolicy<'a> {
    /// A function from `N` main observations of environments like `spec` to `[N, A]` probabilities.
    pub fn new(spec: &EnvSpec, mut probabilities: impl FnMut(Values<'_>) -> Result<Vec<f32>> + 'a) -> Result<Self> {
        Self::of_function(spec, Box::new(move |inputs| probabilities(inputs.observation.values())))
    }

    fn of_function(spec: &EnvSpec, probabilities: Probabilities<'a>) -> Result<Self> {
        spec.check()?;
        let Space::Discrete { count: actions } = spec.action else {
            let problem = format!("the actions of {} are {}", spec.id, spec.action);
            return Err(Error::Invalid(format!("off-policy evaluation needs discrete actions, but {problem}")));
        };
        Ok(Self { spec: spec.clone(), actions, probabilities })
    }

    /// An agent, as it is when it is scored. It is left in that mode.
    pub fn of_agent(agent: &'a mut impl Agent) -> Result<Self> {
        agent.set_mode(Mode::Eval);
        Self::of_policy(&agent.spec().clone(), agent)
    }

    /// A policy whose steps [give their probabilities](PolicyOutput::probabilities), and which has no memory. An agent
    /// is judged in evaluation mode.
    pub fn of_policy(spec: &EnvSpec, policy: &'a mut dyn Policy) -> Result<Self> {
        if let Some(memory) = policy.remembers() {
            return Err(Error::Invalid(format!(
                "this policy cannot be judged from logs: its actions depend on {memory}, which no observation shows, \
                 so there is no Q(s, a) to fit"
            )));
        }
        let recorded = policy.columns();
        let actions = spec.action.clone();
        let probabilities = move |inputs: &Inputs| {
            let len = inputs.first.len();
            let mut action = actions.zeros(len);
            let mut columns = Vec::from_iter(recorded.iter().map(|column| column.zeros(len)));
            let mut probabilities = Vec::new();
            let output = PolicyOutput::new(&mut action, &mut columns, 0..len).with_probabilities(&mut probabilities);
            let mut input = inputs.view(0);
            input.is_evaluation = true;
            policy.step(input, output).map(|()| probabilities)
        };
        Self::of_function(spec, Box::new(probabilities))
    }

    /// `[N, A]`. It is an error if they are not `N` distributions, or if an observation has further parts or a mask.
    pub fn probabilities(&mut self, observations: Values<'_>) -> Result<Vec<f32>> {
        self.given(&self.inputs(observations)?)
    }

    /// Main observations as a policy's inputs, where those are all that it is shown.
    pub(super) fn inputs(&self, observations: Values<'_>) -> Result<Inputs> {
        if !self.spec.columns().is_empty() {
            let shown = self.spec.describe_observation();
            return Err(Error::Invalid(format!("the policy is shown {shown}, so a main observation is not enough")));
        }
        let mut inputs = Inputs::new(&self.spec, observations.as_bytes().len() / self.spec.observation.bytes());
        inputs.observation.values_mut().copy_from(observations)?;
        Ok(inputs)
    }

    /// `[N, A]`
    pub(super) fn given(&mut self, inputs: &Inputs) -> Result<Vec<f32>> {
        let (len, actions) = (inputs.first.len(), self.actions);
        let all = (self.probabilities)(inputs)?;
        if all.len() != len * actions {
            let problem = format!("gave {} probabilities, for {len} observations and {actions} actions", all.len());
            return Err(Error::Invalid(format!("the policy {problem}")));
        }
        let is_distribution =
            |row: &[f32]| row.iter().all(|own| *own >= 0.0) && (row.iter().sum::<f32>() - 1.0).abs() < 1e-3;
        match all.chunks(actions).find(|row| !is_distribution(row)) {
            Some(row) => {
                Err(Error::Invalid(format!("the policy gave {row:?}, which are not probabilities that sum to 1")))
            }
            None => Ok(all),
        }
    }
}
