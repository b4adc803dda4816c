//! The networks of the soft actor-critic that has a value network (Haarnoja et al. 2018).

use rlburn_core::settings::{Table, to_table};
use rlburn_core::{Column, EnvSpec, Error, Result, Seed, settings};
use rlburn_models::{FeedForward, Learnable, Observation, PlainModel, Role, Tensor, soft_update};

use crate::sac::{MAX_LOG_STD, MIN_LOG_STD};
use crate::{
    ActionSet, AgentInput, AgentOutput, EpsilonGreedyConfig, NetworkAgent, NetworkList, Networks, OffPolicyNetworks,
    Temperature, TemperatureRule,
};

settings! {
    /// A soft actor-critic.
    pub struct SoftActorCriticConfig {
        /// α
        temperature: TemperatureRule = TemperatureRule::Learned,
        /// For discrete actions: whether a critic is shown one action, one-hot, rather than valuing all of them.
        gumbel: bool = false,
        /// For continuous actions: whether `ln σ` is squeezed into −20 to 2 by a tanh, rather than clamped.
        soft_clip: bool = false,
        /// Whether evaluation takes `tanh μ` or the likeliest action, rather than sampling one.
        greedy_evaluation: bool = true,
    }
}

impl SoftActorCriticConfig {
    /// Checks the settings, and initialises the networks with `build`.
    pub fn init<N: FeedForward>(
        &self,
        build: impl Fn(Role, Seed) -> Result<N>,
        exploration: &EpsilonGreedyConfig,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<NetworkAgent<SoftActorCritic<N>>> {
        let actions = ActionSet::discrete_or_continuous(spec, "SAC-V")?;
        let of_one_action = Role::critic(1).with_extra_inputs(actions.size());
        let of_all_actions = |count| {
            let mut role = Role::valuing(count);
            role.is_critic = true;
            role
        };
        let (actor, q) = match (actions, self.gumbel) {
            (ActionSet::Discrete(count), false) => (Role::new(count), of_all_actions(count)),
            (ActionSet::Discrete(count), true) => (Role::new(count), of_one_action),
            (_, false) => (Role::new(2 * actions.size()), of_one_action),
            (_, true) => return Err(Error::setting("agent.gumbel", "needs discrete actions")),
        };
        let critics =
            [(q, "q1"), (q, "q2"), (Role::critic(1), "value")].map(|(role, name)| build(role, seed.derive(name)));
        let critics = Learnable::seeded(critics.into_iter().collect::<Result<Vec<N>>>()?, seed);
        let networks = SoftActorCritic {
            actor: Learnable::seeded(build(actor, seed.derive("actor"))?, seed.derive("actor")),
            target_value: critics[2].clone(),
            temperature: Temperature::beside(&self.temperature, &*critics)?,
            critics,
            actions,
            config: self.clone(),
        };
        NetworkAgent::new(networks, exploration, spec, seed)
    }
}

/// An actor, two Q-networks, a value network and its target, and a temperature. Built by
/// [`SoftActorCriticConfig::init`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SoftActorCritic<N = PlainModel> {
    /// π
    pub actor: Learnable<N>,
    /// Q₁, Q₂ and V.
    pub critics: Learnable<Vec<N>>,
    /// V̄
    pub target_value: N,
    /// α
    pub temperature: Temperature,
    actions: ActionSet,
    config: SoftActorCriticConfig,
}

impl<N: FeedForward> SoftActorCritic<N> {
    /// Whether each Q-network gives the values of all actions. If not, it is shown one.
    pub fn values_all_actions(&self) -> bool {
        matches!(self.actions, ActionSet::Discrete(_)) && !self.config.gumbel
    }

    /// The parameters of the policy, as [`ActionSet`] describes them, before any squashing.
    pub fn policy(&self, observation: &Observation) -> Tensor<2> {
        self.bounded(observation.mask(self.actor.forward(observation, None)))
    }

    /// [`policy`](Self::policy), with gradients.
    pub fn tracked_policy(&mut self, observation: &Observation) -> Tensor<2> {
        let outputs = self.actor.tracked().forward(observation, None);
        self.bounded(observation.mask(outputs))
    }

    fn bounded(&self, outputs: Tensor<2>) -> Tensor<2> {
        let ActionSet::Continuous(len) = self.actions else { return outputs };
        let log_std = outputs.clone().narrow(1, len, len);
        let log_std = match self.config.soft_clip {
            true => (log_std.tanh() + 1.0) * ((MAX_LOG_STD - MIN_LOG_STD) / 2.0) + MIN_LOG_STD,
            false => log_std.clamp(MIN_LOG_STD, MAX_LOG_STD),
        };
        Tensor::cat(vec![outputs.narrow(1, 0, len), log_std], 1)
    }
}

impl<N: FeedForward> Networks for SoftActorCritic<N> {
    const KIND: &'static str = "soft-actor-critic";
    type Memory = ();

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn parts(&mut self) -> NetworkList<'_> {
        let parts =
            NetworkList::default().acting("actor", self.actor.network_mut()).learning(self.critics.network_mut());
        parts.learning(&mut self.target_value).learning(self.temperature.value.network_mut())
    }

    fn columns(&self) -> Vec<Column> {
        vec![self.actions.policy_column()]
    }

    fn act(&self, mut input: AgentInput<'_, ()>) -> AgentOutput {
        let [policy] = input.read([self.policy(&input.observation)]);
        let is_stochastic = !(input.is_evaluation && self.config.greedy_evaluation);
        let action = input.pick(self.actions, &policy, is_stochastic).into_iter();
        let is_continuous = matches!(self.actions, ActionSet::Continuous(_));
        AgentOutput::new(action.map(|picked| if is_continuous { picked.tanh() } else { picked }).collect(), [policy])
    }

    fn probabilities(&self, output: &AgentOutput, is_evaluation: bool) -> Option<Vec<f32>> {
        self.actions.probabilities(&output.columns[0], !(is_evaluation && self.config.greedy_evaluation))
    }

    fn follow_loaded(&mut self) {
        self.update_target(1.0);
    }
}

impl<N: FeedForward> OffPolicyNetworks for SoftActorCritic<N> {
    type Critic = Vec<N>;

    fn critic_mut(&mut self) -> &mut Learnable<Vec<N>> {
        &mut self.critics
    }

    fn update_target(&mut self, tau: f64) {
        soft_update(&mut self.target_value, &self.critics[2], tau);
    }
}
