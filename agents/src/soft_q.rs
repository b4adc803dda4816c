//! The networks of soft Q-learning (Haarnoja et al. 2017) and of MaxSQN.

use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{Column, Dtype, EnvSpec, Result, Schedule, Seed, settings};
use rlburn_models::{FeedForward, Learnable, PlainModel, Role, soft_update};

use crate::{
    ActionSet, AgentInput, AgentOutput, EpsilonGreedyConfig, NetworkAgent, NetworkList, Networks, OffPolicyNetworks,
    Temperature, TemperatureRule,
};

settings! {
    /// An agent that samples its actions from `softmax(Q / α)`. The defaults are those of soft Q-learning.
    pub struct SoftQConfig {
        /// Q-networks, each initialised independently and with its own target. The first acts.
        critics: usize = 1,
        /// α
        temperature: TemperatureRule = TemperatureRule::Scheduled(Schedule::constant(2.0)),
        /// Whether evaluation takes the best action, rather than sampling one.
        greedy_evaluation: bool = true,
    }
}

impl SoftQConfig {
    /// MaxSQN's: two critics, and a learned temperature.
    pub fn max_sqn() -> Self {
        Self::default().critics(2).temperature(TemperatureRule::Learned)
    }

    /// Checks the settings, and initialises the networks with `build`.
    pub fn init<N: FeedForward>(
        &self,
        build: impl Fn(Role, Seed) -> Result<N>,
        exploration: &EpsilonGreedyConfig,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<NetworkAgent<SoftQ<N>>> {
        within("agent.critics", self.critics, 1..=16)?;
        let actions = ActionSet::count(spec, "a soft Q-network")?;
        let critics = (0..self.critics).map(|index| build(Role::valuing(actions), seed.derive("critic").nth(index)));
        let critics = Learnable::seeded(critics.collect::<Result<Vec<N>>>()?, seed);
        let temperature = Temperature::beside(&self.temperature, &*critics)?;
        let networks = SoftQ { targets: critics.to_vec(), critics, temperature, actions, config: self.clone() };
        NetworkAgent::new(networks, exploration, spec, seed)
    }
}

/// Q-networks, their targets, and a temperature. Built by [`SoftQConfig::init`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SoftQ<N = PlainModel> {
    /// What is trained.
    pub critics: Learnable<Vec<N>>,
    /// One for each of those.
    pub targets: Vec<N>,
    /// α
    pub temperature: Temperature,
    actions: usize,
    config: SoftQConfig,
}

impl<N: FeedForward> Networks for SoftQ<N> {
    const KIND: &'static str = "soft-q";
    type Memory = ();

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn parts(&mut self) -> NetworkList<'_> {
        let parts = NetworkList::default().acting("critics", self.critics.network_mut());
        parts.acting("temperature", self.temperature.value.network_mut()).learning(&mut self.targets)
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::new("q", Dtype::F32, &[self.actions]), ActionSet::Discrete(self.actions).policy_column()]
    }

    fn act(&self, mut input: AgentInput<'_, ()>) -> AgentOutput {
        let q = input.observation.mask(self.critics[0].forward(&input.observation, None));
        let [q, logits] = input.read([q.clone(), q / self.temperature.alpha()]);
        let is_stochastic = !(input.is_evaluation && self.config.greedy_evaluation);
        let action = input.pick(ActionSet::Discrete(self.actions), &logits, is_stochastic);
        AgentOutput::new(action, [q, logits])
    }

    fn probabilities(&self, output: &AgentOutput, is_evaluation: bool) -> Option<Vec<f32>> {
        ActionSet::Discrete(self.actions)
            .probabilities(&output.columns[1], !(is_evaluation && self.config.greedy_evaluation))
    }

    fn follow_loaded(&mut self) {
        self.update_target(1.0);
    }
}

impl<N: FeedForward> OffPolicyNetworks for SoftQ<N> {
    type Critic = Vec<N>;

    fn critic_mut(&mut self) -> &mut Learnable<Vec<N>> {
        &mut self.critics
    }

    fn update_target(&mut self, tau: f64) {
        soft_update(&mut self.targets, &self.critics, tau);
    }
}
