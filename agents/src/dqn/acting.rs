//! How the DQN agent picks actions, and what it remembers of each environment.

use rlburn_core::{Column, Dtype, Policy, PolicyInput, PolicyOutput, Result};
use rlburn_models::{AnyTensor, History, QInput, QNetwork, tensor, values_together};

use super::pass;
use crate::{ActionSet, Agent, DqnAgent, Mode};

/// What a [`DqnAgent`] does in `N` environments, and why. As a policy, it records the fields that it has as columns.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// `[N]`
    pub action: Vec<i64>,
    /// `[N, A]`
    pub q: Vec<f32>,
    /// `[N, A, atoms]`: the probability of each return, if the network is categorical.
    pub p: Option<Vec<f32>>,
    /// `[N, S]`: the recurrent state before this step, if the network has one.
    pub state: Option<Vec<f32>>,
    /// `[N, C, H, W]`: the torso's output, if the agent is [storing it](DqnAgent::storing_latent).
    pub latent: Option<Vec<f32>>,
}

/// For sampling and for evaluation, the state of each environment that has been seen: `[environments, S]`.
#[derive(Debug, Default)]
pub(super) struct RecurrentStates(pub(super) [Vec<f32>; 2]);

impl RecurrentStates {
    /// The recurrent states of the input's environments, cleared where an episode starts.
    fn of(&mut self, mode: Mode, input: &PolicyInput<'_>, size: usize) -> &mut [f32] {
        let all = &mut self.0[usize::from(mode.is_evaluation())];
        all.resize(all.len().max(input.envs.end * size), 0.0);
        let states = &mut all[input.envs.start * size..input.envs.end * size];
        states
            .chunks_mut(size.max(1))
            .zip(input.first)
            .filter(|(_, first)| **first)
            .for_each(|(state, _)| state.fill(0.0));
        states
    }
}

impl<N: QNetwork> DqnAgent<N> {
    /// Picks ε-greedy actions. This is [`Policy::step`] with its results returned.
    pub fn choose(&mut self, input: PolicyInput<'_>) -> Result<Choice> {
        let observation = self.observe_with(input.observation, input.columns)?;
        let size = self.network().state_size();
        let mode = self.mode.for_input(&input);
        let state = (size > 0).then(|| self.states.of(mode, &input, size).to_vec());
        let history = state.as_ref().map(|state| {
            History::new(
                input.prev_action,
                input.prev_reward,
                self.actions,
                tensor(state, [input.envs.len(), size], &self.device),
            )
        });
        let history = history.transpose()?;
        let mut shown = QInput::from(&observation);
        shown.history = history.as_ref();
        shown.noise = self.noise_in(mode, "step", input.steps);
        let output = pass(self.network(), self.networks.normalizer.as_ref(), shown);
        let [q, p, next_state, latent] = read([
            Some(AnyTensor::new(output.q)),
            output.log_probabilities.map(|log_probabilities| AnyTensor::new(log_probabilities.exp())),
            output.state.map(AnyTensor::new),
            output.latent.filter(|_| self.stores_latent).map(AnyTensor::new),
        ]);
        if let Some(next_state) = next_state {
            self.states.of(mode, &input, size).copy_from_slice(&next_state);
        }
        let q = q.unwrap_or_default();
        Ok(Choice { action: self.exploration.choose(mode, &input, &q)?, q, p, state, latent })
    }
}

/// The values of those tensors that there are, in one wait for the device.
fn read<const N: usize>(tensors: [Option<AnyTensor>; N]) -> [Option<Vec<f32>>; N] {
    let present = Vec::from_iter(tensors.iter().flatten().cloned());
    let mut values = values_together(&present).into_iter();
    tensors.map(|tensor| tensor.and_then(|_| values.next()).map(Vec::from))
}

impl<N: QNetwork> Policy for DqnAgent<N> {
    fn columns(&self) -> Vec<Column> {
        let shapes = [
            ("q", Some(vec![self.actions])),
            ("p", self.network().support().map(|support| vec![self.actions, support.atoms])),
            ("state", Some(vec![self.network().state_size()]).filter(|shape| shape[0] > 0)),
            ("latent", self.network().latent_shape().filter(|_| self.stores_latent)),
        ];
        shapes.into_iter().filter_map(|(name, shape)| Some(Column::new(name, Dtype::F32, &shape?))).collect()
    }

    fn remembers(&self) -> Option<&'static str> {
        (self.network().state_size() > 0).then_some("a recurrent state")
    }

    fn step(&mut self, input: PolicyInput<'_>, output: PolicyOutput<'_>) -> Result<()> {
        let Choice { action, q, p, state, latent } = self.choose(input.clone())?;
        if let Some(probabilities) = output.probabilities {
            let greedy = ActionSet::Discrete(self.actions).probabilities(&q, false).unwrap_or_default();
            *probabilities = self.exploration.config().mix(self.mode.for_input(&input), &input, greedy);
        }
        output.action.write(&action)?;
        let recorded = [Some(q), p, state, latent].into_iter().flatten();
        output.columns.into_iter().zip(recorded).try_for_each(|(column, values)| column.write(&values))
    }
}
