//! The networks of recurrent PPO and A2C.

use rlburn_core::settings::{Table, to_table};
use rlburn_core::{Column, Dtype, EnvSpec, Result, Seed};
use rlburn_models::burn::module::Module;
use rlburn_models::{Learnable, Normalizer, Observation, PolicyNetwork, RecurrentModel, Role, Tensor, tensor};

use super::{ActorCritic, ActorCriticConfig, outputs};
use crate::{AgentInput, AgentOutput, NetworkAgent, NetworkList, Networks};

impl ActorCriticConfig {
    /// As [`init`](Self::init), with networks that remember their episode.
    pub fn init_recurrent(
        &self,
        build: impl Fn(Role, Seed) -> Result<RecurrentModel>,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<NetworkAgent<RecurrentActorCritic>> {
        NetworkAgent::new(RecurrentActorCritic(self.networks(build, spec, seed)?), &self.exploration(), spec, seed)
    }
}

/// A policy and a value function with an LSTM. Built by [`ActorCriticConfig::init_recurrent`].
///
/// Its recurrent state, of S floats, is the actor's and then that of any separate critic. Beside an
/// [`ActorCritic`]'s columns it records `state`, from before each step, and `next_state`.
#[derive(Clone, Debug)]
pub struct RecurrentActorCritic(ActorCritic<RecurrentModel>);

impl RecurrentActorCritic {
    /// Its networks, to be trained.
    pub fn learned_mut(&mut self) -> &mut Learnable<PolicyNetwork<RecurrentModel>> {
        &mut self.0.learned
    }

    /// One step from each `state` `[N, S]`: the parameters of the policy, the value, and the next state.
    pub fn step(&self, observation: &Observation, state: Tensor<2>) -> [Tensor<2>; 3] {
        let observation = self.0.normalized(observation);
        let mut next_states = Vec::new();
        let (policy, value) = outputs(&self.0.learned, self.0.actions, &observation, |index, network| {
            let (outputs, next_state) = network.step(&observation, state_of(index, network, &state));
            next_states.push(next_state);
            outputs
        });
        [policy, value, Tensor::cat(next_states, 1)]
    }

    /// The parameters of the policy and the value, with gradients, over sequences as [`RecurrentModel::unroll`] takes
    /// them.
    pub fn tracked(
        &mut self,
        observation: &Observation,
        state: Tensor<2>,
        lengths: &[usize],
    ) -> (Tensor<2>, Tensor<2>) {
        let observation = self.0.normalized(observation);
        outputs(self.0.learned.tracked(), self.0.actions, &observation, |index, network| {
            network.unroll(&observation, state_of(index, network, &state), lengths)
        })
    }

    /// S, the floats in its recurrent state. An episode starts from zeros.
    pub fn state_size(&self) -> usize {
        self.0.learned.networks.iter().map(RecurrentModel::state_size).sum()
    }
}

/// The part of `state` that belongs to `network`, which is number `index`.
fn state_of(index: usize, network: &RecurrentModel, state: &Tensor<2>) -> Tensor<2> {
    state.clone().narrow(1, index * network.state_size(), network.state_size())
}

impl Networks for RecurrentActorCritic {
    const KIND: &'static str = "recurrent-actor-critic";
    const MEMORY: Option<&'static str> = Some("a recurrent state");

    /// It is empty at the start of an episode.
    type Memory = Vec<f32>;

    fn settings(&self) -> Table {
        to_table(&self.0.config)
    }

    fn parts(&mut self) -> NetworkList<'_> {
        self.0.list()
    }

    fn own_normalizer(&mut self) -> Option<&mut Normalizer> {
        self.0.normalizer.as_mut()
    }

    fn columns(&self) -> Vec<Column> {
        let states = ["state", "next_state"].map(|name| Column::new(name, Dtype::F32, &[self.state_size()]));
        self.0.recorded().into_iter().chain(states).collect()
    }

    fn act(&self, mut input: AgentInput<'_, Vec<f32>>) -> AgentOutput {
        let size = self.state_size();
        input.seats.iter_mut().for_each(|env_state| env_state.memory.resize(size, 0.0));
        let state = Vec::from_iter(input.seats.iter().flat_map(|env_state| &env_state.memory).copied());
        let on_device = tensor(&state, [input.seats.len(), size], &self.0.learned.devices()[0]);
        let [policy, value, next_state] = input.read(self.step(&input.observation, on_device));
        input.rows(&next_state).for_each(|(env_state, next_state)| env_state.memory.copy_from_slice(next_state));

        let mut output = self.0.pick(&mut input, policy, value);
        output.columns.extend([state, next_state]);
        output
    }

    fn probabilities(&self, output: &AgentOutput, is_evaluation: bool) -> Option<Vec<f32>> {
        self.0.probabilities_of(output, is_evaluation)
    }
}
