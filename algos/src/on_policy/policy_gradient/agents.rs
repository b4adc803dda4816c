//! How the policy gradient runs the networks of each kind of actor-critic.

use std::ops::Range;

use rlburn_agents::{ActorCritic, Agent as _, NetworkAgent, RecurrentActorCritic};
use rlburn_core::settings::{Table, to_table};
use rlburn_core::{Metrics, Result, Samples};
use rlburn_models::{FeedForward, Learnable, Observation, PolicyNetwork, RecurrentModel, Tensor};

use super::PolicyGradient;
use crate::{Optimizers, Rollout, RolloutLoss};

type Agent<N> = NetworkAgent<ActorCritic<N>>;
type RecurrentAgent = NetworkAgent<RecurrentActorCritic>;

impl<N: FeedForward> RolloutLoss<Agent<N>> for PolicyGradient {
    type Network = PolicyNetwork<N>;

    fn network<'a>(&self, agent: &'a mut Agent<N>) -> &'a mut Learnable<PolicyNetwork<N>> {
        &mut agent.networks_mut().learned
    }

    fn recorded_values(&self, samples: &Samples) -> Result<Vec<f32>> {
        samples.floats("value").map(<[f32]>::to_vec)
    }

    fn values(&self, agent: &Agent<N>, observation: &Observation) -> Tensor<2> {
        agent.networks().forward(observation).1
    }

    fn loss(&self, agent: &mut Agent<N>, rollout: &Rollout<'_>, optimizers: &mut Optimizers) -> Result<Tensor<1>> {
        let outputs = agent.networks_mut().tracked(&rollout.observation);
        self.of_outputs(agent.actions(), outputs, rollout, optimizers)
    }

    fn separable_part(&self, agent: &Agent<N>) -> Option<(&'static str, Range<usize>)> {
        agent.networks().learned.parameters_of(1).map(|parameters| ("critic", parameters))
    }

    fn plan(&self, steps: Range<u64>, metrics: &mut Metrics) {
        self.warn_of_standstill(steps, metrics);
    }

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn figures(&self) -> Vec<String> {
        self.metrics()
    }
}

impl RolloutLoss<RecurrentAgent> for PolicyGradient {
    type Network = PolicyNetwork<RecurrentModel>;

    fn network<'a>(&self, agent: &'a mut RecurrentAgent) -> &'a mut Learnable<Self::Network> {
        agent.networks_mut().learned_mut()
    }

    fn recorded_values(&self, samples: &Samples) -> Result<Vec<f32>> {
        samples.floats("value").map(<[f32]>::to_vec)
    }

    /// Each observation is taken to start an episode.
    fn values(&self, agent: &RecurrentAgent, observation: &Observation) -> Tensor<2> {
        let [rows, _] = observation.vectors().dims();
        let zeros = Tensor::zeros([rows, agent.networks().state_size()], agent.device());
        let [_, value, _] = agent.networks().step(observation, zeros);
        value
    }

    fn is_recurrent(&self) -> bool {
        true
    }

    fn values_after(
        &self,
        agent: &RecurrentAgent,
        observation: &Observation,
        recorded: &dyn Fn(&str) -> Result<Tensor<2>>,
    ) -> Result<Tensor<2>> {
        let [_, value, _] = agent.networks().step(observation, recorded("next_state")?);
        Ok(value)
    }

    fn loss(
        &self,
        agent: &mut RecurrentAgent,
        rollout: &Rollout<'_>,
        optimizers: &mut Optimizers,
    ) -> Result<Tensor<1>> {
        let (state, lengths) = rollout.sequences()?;
        let outputs = agent.networks_mut().tracked(&rollout.observation, state, &lengths);
        self.of_outputs(agent.actions(), outputs, rollout, optimizers)
    }

    fn plan(&self, steps: Range<u64>, metrics: &mut Metrics) {
        self.warn_of_standstill(steps, metrics);
    }

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn figures(&self) -> Vec<String> {
        self.metrics()
    }
}
