//! The policy that is to be judged.

use rlburn_agents::{Agent, Mode};
use rlburn_core::{EnvSpec, Error, Inputs, Policy, PolicyOutput, Result, Space, Values};

type Probabilities<'a> = Box<dyn FnMut(Values<'_>) -> Result<Vec<f32>> + 'a>;

/// π: the probability of each discrete action, given an observation and nothing else.
pub struct TargetPolicy<'a> {
    pub(super) spec: EnvSpec,
    pub(super) actions: usize,
    probabilities: Probabilities<'a>,
}

impl<'a> TargetPolicy<'a> {
    /// A function from `N` observations of environments like `spec` to `[N, A]` probabilities.
    pub fn new(spec: &EnvSpec, probabilities: impl FnMut(Values<'_>) -> Result<Vec<f32>> + 'a) -> Result<Self> {
        spec.observation.check().and(spec.action.check())?;
        let Space::Discrete { count: actions } = spec.action else {
            let problem = format!("the actions of {} are {}", spec.id, spec.action);
            return Err(Error::Invalid(format!("off-policy evaluation needs discrete actions, but {problem}")));
        };
        Ok(Self { spec: spec.clone(), actions, probabilities: Box::new(probabilities) })
    }

    /// An agent, as it is when it is scored. It is left in that mode.
    pub fn of_agent(agent: &'a mut impl Agent) -> Result<Self> {
        agent.set_mode(Mode::Eval);
        Self::of_policy(&agent.spec().clone(), agent)
    }

    /// A policy whose steps [give their probabilities](PolicyOutput::probabilities), and which has no memory. An agent
    /// is judged in evaluation mode.
    pub fn of_policy(spec: &EnvSpec, policy: &'a mut dyn Policy) -> Result<Self> {
        if !spec.columns().is_empty() {
            let problem = format!("it is shown {}, and logs have only the first", spec.describe_observation());
            return Err(Error::Invalid(format!("this policy cannot be judged from logs: {problem}")));
        }
        if let Some(memory) = policy.remembers() {
            return Err(Error::Invalid(format!(
                "this policy cannot be judged from logs: its actions depend on {memory}, which no observation shows, \
                 so there is no Q(s, a) to fit"
            )));
        }
        let (columns, own_spec) = (policy.columns(), spec.clone());
        Self::new(spec, move |observations| {
            let len = observations.as_bytes().len() / own_spec.observation.bytes();
            let (mut inputs, mut action) = (Inputs::new(&own_spec, len), own_spec.action.zeros(len));
            let (mut columns, mut probabilities) =
                (Vec::from_iter(columns.iter().map(|own| own.zeros(len))), Vec::new());
            inputs.observation.values_mut().copy_from(observations)?;
            let output = PolicyOutput::new(&mut action, &mut columns, 0..len).with_probabilities(&mut probabilities);
            let mut input = inputs.view(0);
            input.is_evaluation = true;
            policy.step(input, output).map(|()| probabilities)
        })
    }

    /// `[N, A]`. It is an error if they are not `N` distributions.
    pub fn probabilities(&mut self, observations: Values<'_>) -> Result<Vec<f32>> {
        let (len, actions) = (observations.as_bytes().len() / self.spec.observation.bytes(), self.actions);
        let all = (self.probabilities)(observations)?;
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
