//! The networks of Option-Critic (Bacon et al. 2017), and of its form with interests (Khetarpal et al. 2020).

use rand::RngExt;
use rlburn_core::settings::{Table, positive, to_table, within};
use rlburn_core::{Column, Dtype, EnvSpec, Result, Rng, Schedule, Seed, settings};
use rlburn_models::burn::module::Param;
use rlburn_models::burn::tensor::activation::{log_sigmoid, sigmoid};
use rlburn_models::{
    FeedForward, Learnable, Observation, PlainModel, PolicyNetwork, Role, Tensor, soft_update, tensor,
};
use serde::{Deserialize, Serialize};

use crate::{
    ActionSet, AgentInput, AgentOutput, EpsilonGreedyConfig, NetworkAgent, NetworkList, Networks, OffPolicyNetworks,
};

const FIRST_LOG_STD: f32 = -0.5;

settings! {
    /// An agent that follows one of several policies, its options, until that one terminates.
    pub struct OptionsConfig {
        /// P: how many options it has.
        options: usize = 4,
        /// Whether a new option is sampled in proportion to a learned interest times `softmax(Q)`, rather than being
        /// the best.
        interest: bool = false,
        /// The probability that a new option is a random one instead, except in evaluation.
        option_epsilon: Schedule = Schedule::constant(0.0),
        /// What the logits of discrete actions are divided by.
        boltzmann_temperature: f64 = 1.0,
        /// Whether evaluation takes the likeliest action and option, rather than sampling them. Terminations are
        /// sampled.
        greedy_evaluation: bool = true,
        /// The probability of a random action while evaluating.
        eval_epsilon: f64 = 0.0,
    }
}

impl OptionsConfig {
    /// Checks the settings, and initialises the networks with `build`.
    pub fn init<N: FeedForward>(
        &self,
        build: impl Fn(Role, Seed) -> Result<N>,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<NetworkAgent<Options<N>>> {
        within("agent.options", self.options, 1..=256)?;
        self.option_epsilon.check("agent.option_epsilon", 1.0)?;
        positive("agent.boltzmann_temperature", self.boltzmann_temperature, 1e6)?;
        let actions = ActionSet::discrete_or_continuous(spec, "Option-Critic")?;
        let options = self.options;
        let init =
            |role, name| build(role, seed.derive(name)).map(|network| Learnable::seeded(network, seed.derive(name)));
        let critic = init(Role::valuing(options), "critic")?;
        let shape = [options, actions.size()];
        let log_std = |device| Param::from_tensor(tensor(&vec![FIRST_LOG_STD; shape[0] * shape[1]], shape, &device));
        let policies = PolicyNetwork {
            networks: vec![build(Role::new(options * actions.size()), seed.derive("policies"))?],
            log_std: critic.devices().pop().filter(|_| matches!(actions, ActionSet::Continuous(_))).map(log_std),
        };
        let networks = Options {
            policies: Learnable::seeded(policies, seed.derive("policies")),
            terminations: init(Role::new(options), "terminations")?,
            interests: self.interest.then(|| init(Role::new(options), "interests")).transpose()?,
            target: N::clone(&critic),
            critic,
            actions,
            config: self.clone(),
        };
        NetworkAgent::new(networks, &EpsilonGreedyConfig::only_in_evaluation(self.eval_epsilon), spec, seed)
    }
}

/// The value, policy, termination and perhaps interest of each of `P` options. Built by [`OptionsConfig::init`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options<N: FeedForward = PlainModel> {
    /// `Q(s, ω)`
    pub critic: Learnable<N>,
    /// `Q̄(s, ω)`
    pub target: N,
    /// `π(a | s, ω)`
    pub policies: Learnable<PolicyNetwork<N>>,
    /// The logits of `β(s, ω)`.
    pub terminations: Learnable<N>,
    /// The logits of `I(s, ω)`.
    pub interests: Option<Learnable<N>>,
    actions: ActionSet,
    config: OptionsConfig,
}

/// The logits of `π_I ∝ I · softmax(Q)`, from those of `I` and from `Q`, all `[N, P]`.
#[doc(hidden)]
pub fn interest_logits(interests: Tensor<2>, q: Tensor<2>) -> Tensor<2> {
    log_sigmoid(interests) + q
}

/// The option that an environment is following.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(transparent)]
#[doc(hidden)]
pub struct Following(FollowingV1);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct FollowingV1 {
    option: usize,
    /// The actions that it has picked.
    steps: u64,
}

/// What was picked in one environment.
struct Pick<'a> {
    now: FollowingV1,
    /// The option that has just ended. If none has, it has no steps.
    ended: FollowingV1,
    /// The parameters of the policy of the option in force.
    parameters: &'a [f32],
    action: Vec<f32>,
}

impl<N: FeedForward> Options<N> {
    /// P
    pub fn count(&self) -> usize {
        self.config.options
    }

    /// The parameters of every option's policy, as [`ActionSet`] describes them, with gradients: `[N, P, parameters]`.
    pub fn tracked_policies(&mut self, observation: &Observation) -> Tensor<3> {
        let tracked = self.policies.tracked().clone();
        self.parameters(&tracked, observation)
    }

    fn parameters(&self, policies: &PolicyNetwork<N>, observation: &Observation) -> Tensor<3> {
        let outputs = observation.mask(policies.networks[0].forward(observation, None));
        let shape = [outputs.dims()[0], self.count(), self.actions.size()];
        match &policies.log_std {
            None => outputs.reshape(shape) / self.config.boltzmann_temperature,
            Some(log_std) => {
                Tensor::cat(vec![outputs.reshape(shape).tanh(), log_std.val().unsqueeze::<3>().expand(shape)], 2)
            }
        }
    }

    /// A new option, from each one's value or, with interests, its logit.
    fn pick_option(&self, scores: &[f32], epsilon: f64, is_stochastic: bool, rng: &mut Rng) -> usize {
        if rng.random::<f64>() < epsilon {
            return rng.random_range(0..self.count());
        }
        ActionSet::Discrete(self.count()).pick(scores, (is_stochastic && self.interests.is_some()).then_some(rng))[0]
            as usize
    }
}

impl<N: FeedForward> Networks for Options<N> {
    const KIND: &'static str = "options";
    type Memory = Option<Following>;
    const MEMORY: Option<&'static str> = Some("the option that it follows");

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn parts(&mut self) -> NetworkList<'_> {
        let parts = NetworkList::default().acting("critic", self.critic.network_mut()).learning(&mut self.target);
        let parts = parts.acting("policies", self.policies.network_mut());
        let parts = parts.acting("terminations", self.terminations.network_mut());
        if let Some(interests) = &mut self.interests {
            return parts.acting("interests", interests.network_mut());
        }
        parts
    }

    /// `option` is the one that picked the action, `raw_action` that action before any clamping, and `option_steps` the
    /// actions that the option has now picked. If it has just replaced another, `ended_option_steps` has that one's at
    /// its index. `choice` and `tenure` pack the same values, as programs for 0.1.0 read them.
    fn columns(&self) -> Vec<Column> {
        let column = |name, width| Column::new(name, Dtype::F32, &[width]);
        vec![
            column("option_q", self.count()),
            column("termination", self.count()),
            column("choice", 1 + self.actions.width()),
            column("tenure", 3),
            self.actions.policy_column(),
            column("option", 1),
            column("raw_action", self.actions.width()),
            column("option_steps", 1),
            column("ended_option_steps", self.count()),
        ]
    }

    fn act(&self, mut input: AgentInput<'_, Option<Following>>) -> AgentOutput {
        let q = self.critic.forward(&input.observation, None);
        let mut scores = q.clone();
        if let Some(interests) = &self.interests {
            scores = interest_logits(interests.forward(&input.observation, None), scores);
        }
        let terminations = sigmoid(self.terminations.forward(&input.observation, None));
        let policies = self.parameters(&self.policies, &input.observation).flatten(1, 2);
        let [q, scores, terminations, policies] = input.read([q, scores, terminations, policies]);

        let epsilon = if input.is_evaluation { 0.0 } else { self.config.option_epsilon.at(input.steps) };
        let samples = !(input.is_evaluation && self.config.greedy_evaluation);
        let options = self.count();
        let mut picks = Vec::new();
        for (env, (env_state, policies)) in input.rows(&policies).enumerate() {
            let own = env * options..(env + 1) * options;
            // An option that there is not can only have come from a checkpoint, and ends.
            let termination = |option: usize| terminations[own.clone()].get(option).copied().unwrap_or(1.0);
            let ended =
                env_state.memory.take_if(|Following(now)| env_state.rng.random::<f32>() < termination(now.option));
            let Following(now) = env_state.memory.get_or_insert_with(|| {
                let option = self.pick_option(&scores[own], epsilon, samples, &mut env_state.rng);
                Following(FollowingV1 { option, steps: 0 })
            });
            now.steps += 1;

            let parameters = &policies[now.option * policies.len() / options..][..policies.len() / options];
            let action = self.actions.pick(parameters, samples.then_some(&mut env_state.rng));
            let ended = ended.map_or(FollowingV1 { option: 0, steps: 0 }, |Following(ended)| ended);
            picks.push(Pick { now: *now, ended, parameters, action });
        }

        let column = |values: &dyn Fn(&Pick<'_>) -> Vec<f32>| picks.iter().flat_map(values).collect::<Vec<f32>>();
        let ended_steps = |ended: FollowingV1, option| if option == ended.option { ended.steps as f32 } else { 0.0 };
        let action = column(&|pick| pick.action.clone());
        let columns = [
            q,
            terminations,
            column(&|pick| [&[pick.now.option as f32], &pick.action[..]].concat()),
            column(&|pick| vec![pick.now.steps as f32, pick.ended.option as f32, pick.ended.steps as f32]),
            column(&|pick| pick.parameters.into()),
            column(&|pick| vec![pick.now.option as f32]),
            action.clone(),
            column(&|pick| vec![pick.now.steps as f32]),
            column(&|pick| (0..options).map(|option| ended_steps(pick.ended, option)).collect()),
        ];
        AgentOutput::new(action, columns)
    }

    /// The probabilities under the option that it now follows.
    fn probabilities(&self, output: &AgentOutput, is_evaluation: bool) -> Option<Vec<f32>> {
        let logits = &output.columns[self.columns().iter().position(|column| column.name == "logits")?];
        self.actions.probabilities(logits, !(is_evaluation && self.config.greedy_evaluation))
    }

    fn follow_loaded(&mut self) {
        self.update_target(1.0);
    }
}

impl<N: FeedForward> OffPolicyNetworks for Options<N> {
    type Critic = N;

    fn critic_mut(&mut self) -> &mut Learnable<N> {
        &mut self.critic
    }

    fn update_target(&mut self, tau: f64) {
        soft_update(&mut self.target, &self.critic, tau);
    }
}
