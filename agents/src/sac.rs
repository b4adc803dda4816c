//! The networks of SAC (Haarnoja et al. 2018b) and of TQC (Kuznetsov et al. 2020).

use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{Column, EnvSpec, Result, Seed, settings};
use rlburn_models::{FeedForward, Gaussian, Learnable, Observation, PlainModel, Role, Tensor};

use crate::{
    ActionSet, AgentInput, AgentOutput, Critics, EpsilonGreedyConfig, NetworkAgent, NetworkList, Networks,
    OffPolicyNetworks, Temperature, TemperatureRule,
};

pub(crate) const MIN_LOG_STD: f32 = -20.0;
pub(crate) const MAX_LOG_STD: f32 = 2.0;

/// Keeps the density of an action at its bound finite. It is Stable-Baselines3's.
const MIN_SLOPE: f32 = 1e-6;

settings! {
    /// An agent whose actions are `tanh` of a Gaussian sample.
    pub struct SacNetworksConfig {
        /// The number of Q-networks.
        critics: usize = 2,
        /// The outputs of each: one value for SAC, or quantiles of the return for TQC.
        quantiles: usize = 1,
        /// α
        temperature: TemperatureRule = TemperatureRule::Learned,
        /// Whether evaluation takes `tanh μ`, rather than sampling an action.
        greedy_evaluation: bool = true,
    }
}

impl SacNetworksConfig {
    /// Checks the settings, and initialises the networks with `build`.
    pub fn init<N: FeedForward>(
        &self,
        build: impl Fn(Role, Seed) -> Result<N>,
        exploration: &EpsilonGreedyConfig,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<NetworkAgent<SacNetworks<N>>> {
        within("agent.quantiles", self.quantiles, 1..=256)?;
        let len = ActionSet::length(spec, "SAC")?;
        let actor = Learnable::seeded(build(Role::new(2 * len), seed.derive("actor"))?, seed.derive("actor"));
        let networks = SacNetworks {
            critics: Critics::new(build, self.critics, Role::critic(self.quantiles).with_extra_inputs(len), seed)?,
            temperature: Temperature::beside(&self.temperature, &*actor)?,
            actor,
            actions: ActionSet::Continuous(len),
            config: self.clone(),
        };
        NetworkAgent::new(networks, exploration, spec, seed)
    }
}

/// An actor, critics with targets, and a temperature. Built by [`SacNetworksConfig::init`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SacNetworks<N = PlainModel> {
    /// Gives each `μ`, and then each `ln σ`.
    pub actor: Learnable<N>,
    /// `Qᵢ` and `Q̄ᵢ`
    pub critics: Critics<N>,
    /// α
    pub temperature: Temperature,
    actions: ActionSet,
    config: SacNetworksConfig,
}

impl<N: FeedForward> SacNetworks<N> {
    /// The outputs of each critic.
    pub fn quantiles(&self) -> usize {
        self.config.quantiles
    }

    /// The action `tanh(μ + σ · noise)` `[N, D]`, and its `ln π` `[N, 1]`. The noise is standard normal.
    pub fn sample(&self, observation: &Observation, noise: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        gaussian(&*self.actor, observation).squashed_sample_with(noise, MIN_SLOPE)
    }

    /// [`sample`](Self::sample), with gradients for the actor.
    pub fn tracked_sample(&mut self, observation: &Observation, noise: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        gaussian(self.actor.tracked(), observation).squashed_sample_with(noise, MIN_SLOPE)
    }
}

fn gaussian(actor: &impl FeedForward, observation: &Observation) -> Gaussian {
    Gaussian::new(actor.forward(observation, None)).with_log_std_within(MIN_LOG_STD, MAX_LOG_STD)
}

impl<N: FeedForward> Networks for SacNetworks<N> {
    const KIND: &'static str = "sac";
    type Memory = ();

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn parts(&mut self) -> NetworkList<'_> {
        let parts = NetworkList::default().acting("actor", self.actor.network_mut());
        self.critics.add_to(parts).acting("temperature", self.temperature.value.network_mut())
    }

    fn columns(&self) -> Vec<Column> {
        vec![self.actions.policy_column()]
    }

    fn act(&self, mut input: AgentInput<'_, ()>) -> AgentOutput {
        let [policy] = input.read([gaussian(&*self.actor, &input.observation).parameters()]);
        let is_stochastic = !(input.is_evaluation && self.config.greedy_evaluation);
        let unsquashed = input.pick(self.actions, &policy, is_stochastic);
        AgentOutput::new(unsquashed.into_iter().map(f32::tanh).collect(), [policy])
    }

    fn follow_loaded(&mut self) {
        self.update_target(1.0);
        self.temperature.follow_schedule(0);
    }
}

impl<N: FeedForward> OffPolicyNetworks for SacNetworks<N> {
    type Critic = Vec<N>;

    fn critic_mut(&mut self) -> &mut Learnable<Vec<N>> {
        self.critics.online_mut()
    }

    fn update_target(&mut self, tau: f64) {
        self.critics.update_targets(tau);
    }
}
