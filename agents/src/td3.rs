//! The networks of DDPG (Lillicrap et al. 2016) and of TD3 (Fujimoto et al. 2018).

use rlburn_core::settings::{Table, to_table};
use rlburn_core::{Column, Dtype, EnvSpec, Result, Schedule, Seed, settings};
use rlburn_models::{FeedForward, Learnable, Noise, Observation, PlainModel, Role, Tensor, soft_update};

use crate::{
    ActionSet, AgentInput, AgentOutput, Critics, EpsilonGreedyConfig, NetworkAgent, NetworkList, Networks,
    OffPolicyNetworks,
};

settings! {
    /// An agent with a deterministic policy, which explores by adding noise to its actions.
    pub struct Td3NetworksConfig {
        /// The number of Q-networks. DDPG has one.
        critics: usize = 2,
        /// The standard deviation of that noise, where actions run from −1 to 1. Evaluation has none.
        action_noise: Schedule = Schedule::constant(0.1),
    }
}

impl Td3NetworksConfig {
    /// Checks the settings, and initialises the networks with `build`.
    pub fn init<N: FeedForward>(
        &self,
        build: impl Fn(Role, Seed) -> Result<N>,
        exploration: &EpsilonGreedyConfig,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<NetworkAgent<Td3Networks<N>>> {
        self.action_noise.check("agent.action_noise", 10.0)?;
        let len = ActionSet::length(spec, "a deterministic policy")?;
        let actor = Learnable::seeded(build(Role::new(len), seed.derive("actor"))?, seed.derive("actor"));
        let networks = Td3Networks {
            target_actor: N::clone(&actor),
            actor,
            critics: Critics::new(build, self.critics, Role::critic(1).with_extra_inputs(len), seed)?,
            action_length: len,
            config: self.clone(),
        };
        NetworkAgent::new(networks, exploration, spec, seed)
    }
}

/// A deterministic actor and critics, all with targets. Built by [`Td3NetworksConfig::init`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Td3Networks<N = PlainModel> {
    /// μ, before its `tanh`.
    pub actor: Learnable<N>,
    /// `Qᵢ` and `Q̄ᵢ`
    pub critics: Critics<N>,
    target_actor: N,
    action_length: usize,
    config: Td3NetworksConfig,
}

impl<N: FeedForward> Td3Networks<N> {
    /// `μ(s)` `[N, D]`, with gradients for the actor.
    pub fn tracked_action(&mut self, observation: &Observation) -> Tensor<2> {
        action_of(self.actor.tracked(), observation)
    }

    /// `μ̄(s)` `[N, D]`, by the target actor.
    pub fn target_action(&self, observation: &Observation) -> Tensor<2> {
        action_of(&self.target_actor, observation)
    }
}

fn action_of(actor: &impl FeedForward, observation: &Observation) -> Tensor<2> {
    actor.forward(observation, None).tanh()
}

impl<N: FeedForward> Networks for Td3Networks<N> {
    const KIND: &'static str = "td3";
    type Memory = ();

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn parts(&mut self) -> NetworkList<'_> {
        let parts = NetworkList::default().acting("actor", self.actor.network_mut()).learning(&mut self.target_actor);
        self.critics.add_to(parts)
    }

    /// `mean` is the action before any noise, from −1 to 1.
    fn columns(&self) -> Vec<Column> {
        vec![Column::new("mean", Dtype::F32, &[self.action_length])]
    }

    fn act(&self, mut input: AgentInput<'_, ()>) -> AgentOutput {
        let [means] = input.read([action_of(&*self.actor, &input.observation)]);
        let std = if input.is_evaluation { 0.0 } else { self.config.action_noise.at(input.steps) as f32 };
        let mut action = Vec::with_capacity(means.len());
        for (env_state, means) in input.rows(&means) {
            action.extend(means.iter().map(|mean| mean + std * Noise::Normal.sample(&mut env_state.rng)));
        }
        AgentOutput::new(action, [means])
    }

    fn follow_loaded(&mut self) {
        self.update_target(1.0);
    }
}

impl<N: FeedForward> OffPolicyNetworks for Td3Networks<N> {
    type Critic = Vec<N>;

    fn critic_mut(&mut self) -> &mut Learnable<Vec<N>> {
        self.critics.online_mut()
    }

    fn update_target(&mut self, tau: f64) {
        self.critics.update_targets(tau);
        soft_update(&mut self.target_actor, &self.actor, tau);
    }
}
