//! The networks of A3C, A2C and PPO: a policy, and the value of following it.

mod recurrent;

pub use recurrent::RecurrentActorCritic;
use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{Column, Dtype, EnvSpec, Result, Seed, settings};
use rlburn_models::burn::module::{ModuleDisplay, Param};
use rlburn_models::{
    FeedForward, Learnable, Network, Normalizer, Observation, PlainModel, PolicyNetwork, Role, Tensor, tensor,
};

use crate::{ActionSet, AgentInput, AgentOutput, EpsilonGreedyConfig, NetworkAgent, NetworkList, Networks};

settings! {
    /// An agent that samples its actions from a learned policy.
    pub struct ActorCriticConfig {
        /// Whether the policy and the value are outputs of one network, rather than of one each.
        shared_network: bool = false,
        /// Whether each element of each continuous part of an observation is standardised, by all observations that
        /// were learned from.
        normalize_observations: bool = false,
        /// For continuous actions, which run from −1 to 1 between their bounds: the first `ln σ`.
        initial_log_std: f64 = 0.0,
        /// Whether evaluation takes the likeliest action, rather than sampling one.
        greedy_evaluation: bool = false,
        /// The probability of a random action while evaluating.
        eval_epsilon: f64 = 0.0,
    }
}

impl ActorCriticConfig {
    /// Checks the settings, and initialises the networks with `build`.
    pub fn init<N: FeedForward>(
        &self,
        build: impl Fn(Role, Seed) -> Result<N>,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<NetworkAgent<ActorCritic<N>>> {
        NetworkAgent::new(self.networks(build, spec, seed)?, &self.exploration(), spec, seed)
    }

    fn exploration(&self) -> EpsilonGreedyConfig {
        EpsilonGreedyConfig::only_in_evaluation(self.eval_epsilon)
    }

    fn networks<N: Network + ModuleDisplay>(
        &self,
        build: impl Fn(Role, Seed) -> Result<N>,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<ActorCritic<N>> {
        within("agent.initial_log_std", self.initial_log_std, -20.0..=2.0)?;
        let actions = ActionSet::of(spec)?;
        let mut networks =
            vec![build(Role::new(actions.size() + usize::from(self.shared_network)), seed.derive("actor"))?];
        networks.extend((!self.shared_network).then(|| build(Role::critic(1), seed.derive("critic"))).transpose()?);
        let device = NetworkList::default().learning(&mut networks).device()?;
        let log_std = match actions {
            ActionSet::Continuous(len) => {
                Some(Param::from_tensor(tensor(&vec![self.initial_log_std as f32; len], [1, len], &device)))
            }
            _ => None,
        };
        let normalizer =
            self.normalize_observations.then(|| Normalizer::for_observations(spec, &device)).transpose()?;
        let learned = Learnable::seeded(PolicyNetwork { networks, log_std }, seed);
        Ok(ActorCritic { learned, normalizer, actions, config: self.clone() })
    }
}

/// A policy and a value function. Built by [`ActorCriticConfig::init`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ActorCritic<N: Network + ModuleDisplay = PlainModel> {
    /// The actor and then, unless that gives the value as its last output, the critic.
    pub learned: Learnable<PolicyNetwork<N>>,
    /// The running statistics of the observations, if it normalises them.
    pub normalizer: Option<Normalizer>,
    actions: ActionSet,
    config: ActorCriticConfig,
}

impl<N: FeedForward> ActorCritic<N> {
    /// The parameters of the policy, as [`ActionSet`] describes them, and the value `[N, 1]`.
    pub fn forward(&self, observation: &Observation) -> (Tensor<2>, Tensor<2>) {
        let observation = self.normalized(observation);
        outputs(&self.learned, self.actions, &observation, |_, network| network.forward(&observation, None))
    }

    /// [`forward`](Self::forward), with gradients.
    pub fn tracked(&mut self, observation: &Observation) -> (Tensor<2>, Tensor<2>) {
        let observation = self.normalized(observation);
        outputs(self.learned.tracked(), self.actions, &observation, |_, network| network.forward(&observation, None))
    }
}

/// What a recurrent one does alike.
impl<N: Network + ModuleDisplay> ActorCritic<N> {
    fn normalized(&self, observation: &Observation) -> Observation {
        self.normalizer.as_ref().map_or_else(|| observation.clone(), |normalizer| normalizer.normalize(observation))
    }

    fn list(&mut self) -> NetworkList<'_> {
        NetworkList::default().acting("networks", self.learned.network_mut()).with_normalizer(&mut self.normalizer)
    }

    /// `choice` is the action before any clamping.
    fn recorded(&self) -> Vec<Column> {
        let [value, choice] = [("value", 1), ("choice", self.actions.width())]
            .map(|(name, width)| Column::new(name, Dtype::F32, &[width]));
        vec![self.actions.policy_column(), value, choice]
    }

    fn is_stochastic(&self, is_evaluation: bool) -> bool {
        !(is_evaluation && self.config.greedy_evaluation)
    }

    /// An action from each environment's `policy`.
    fn pick<M>(&self, input: &mut AgentInput<'_, M>, policy: Vec<f32>, value: Vec<f32>) -> AgentOutput {
        let action = input.pick(self.actions, &policy, self.is_stochastic(input.is_evaluation));
        AgentOutput::new(action.clone(), [policy, value, action])
    }

    fn probabilities_of(&self, output: &AgentOutput, is_evaluation: bool) -> Option<Vec<f32>> {
        self.actions.probabilities(&output.columns[0], self.is_stochastic(is_evaluation))
    }
}

/// The policy's parameters and the value, from a `pass` through each network, which is also told its index.
fn outputs<N>(
    own: &PolicyNetwork<N>,
    actions: ActionSet,
    observation: &Observation,
    mut pass: impl FnMut(usize, &N) -> Tensor<2>,
) -> (Tensor<2>, Tensor<2>) {
    let outputs = pass(0, &own.networks[0]);
    let size = actions.size();
    let (policy, value) = match own.networks.get(1) {
        Some(critic) => (outputs, pass(1, critic)),
        None => (outputs.clone().narrow(1, 0, size), outputs.narrow(1, size, 1)),
    };
    match &own.log_std {
        Some(log_std) => (Tensor::cat(vec![policy.clone(), log_std.val().expand(policy.dims())], 1), value),
        None => (observation.mask(actions.logits(policy)), value),
    }
}

impl<N: FeedForward> Networks for ActorCritic<N> {
    const KIND: &'static str = "actor-critic";
    type Memory = ();

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn parts(&mut self) -> NetworkList<'_> {
        self.list()
    }

    fn own_normalizer(&mut self) -> Option<&mut Normalizer> {
        self.normalizer.as_mut()
    }

    fn columns(&self) -> Vec<Column> {
        self.recorded()
    }

    fn act(&self, mut input: AgentInput<'_, ()>) -> AgentOutput {
        let [policy, value] = input.read(self.forward(&input.observation).into());
        self.pick(&mut input, policy, value)
    }

    fn probabilities(&self, output: &AgentOutput, is_evaluation: bool) -> Option<Vec<f32>> {
        self.probabilities_of(output, is_evaluation)
    }
}
