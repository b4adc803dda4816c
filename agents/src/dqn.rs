//! The DQN agent (Mnih et al. 2015).

use rlburn_core::settings::to_table;
use rlburn_core::{
    Column, Dtype, EnvSpec, Error, Policy, PolicyInput, PolicyOutput, Result, Seed, Space, StateReader, StateWriter,
    Stateful, Values,
};
use rlburn_models::{Device, Learnable, Observation, QNetwork, Tensor, Weights, soft_update, values};

use crate::{Agent, EpsilonGreedy, EpsilonGreedyConfig, Mode, OffPolicyAgent};

/// An online Q-network, its target, and ε-greedy exploration. As a policy it records the column `q`.
#[derive(Debug)]
pub struct DqnAgent<N> {
    online: Learnable<N>,
    target: N,
    exploration: EpsilonGreedy,
    mode: Mode,
    spec: EnvSpec,
    actions: usize,
    device: Device,
}

/// What a [`DqnAgent`] does in `N` environments, and why.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// `[N]`
    pub action: Vec<i64>,
    /// `[N, A]`
    pub q: Vec<f32>,
}

impl<N: QNetwork> DqnAgent<N> {
    /// An agent for environments like `spec`, on the network's device. The target starts as an exact copy.
    pub fn new(network: N, exploration: &EpsilonGreedyConfig, spec: &EnvSpec, seed: Seed) -> Result<Self> {
        let Space::Discrete { count: actions } = spec.action else {
            return Err(Error::Invalid(format!("DQN needs discrete actions, but {} takes {}", spec.id, spec.action)));
        };
        let online = Learnable::new(network);
        let device = online.devices().pop().ok_or_else(|| Error::Invalid("the network has no parameters".into()))?;
        let (target, exploration) = (N::clone(&online), exploration.init(seed)?);
        let agent = Self { online, target, exploration, mode: Mode::Sample, spec: spec.clone(), actions, device };
        match agent.online(&agent.observe(spec.observation.zeros(1).values())?).dims() {
            [1, outputs] if outputs == actions => Ok(agent),
            shape => {
                Err(Error::Invalid(format!("for one observation the network gives {shape:?}, not [1, {actions}]")))
            }
        }
    }

    /// Copies observations to the agent's device.
    pub fn observe(&self, observations: Values<'_>) -> Result<Observation> {
        Observation::new(&self.spec.observation, observations, &self.device)
    }

    /// The online network's Q, with gradients: `[N, A]`.
    pub fn forward(&mut self, observation: &Observation) -> Tensor<2> {
        self.online.tracked().forward(observation)
    }

    /// The online network's Q, without gradients: `[N, A]`.
    pub fn online(&self, observation: &Observation) -> Tensor<2> {
        self.online.forward(observation)
    }

    /// The target network's Q: `[N, A]`.
    pub fn target(&self, observation: &Observation) -> Tensor<2> {
        self.target.forward(observation)
    }

    /// Picks ε-greedy actions. This is [`Policy::step`] with its results returned.
    pub fn choose(&mut self, input: PolicyInput<'_>) -> Result<Choice> {
        let q = values(self.online(&self.observe(input.observation)?));
        Ok(Choice { action: self.exploration.choose(self.mode, &input, &q)?, q })
    }

    /// Takes the weights from a file for the online network and the target. If they do not fit, nothing changes.
    pub fn load(&mut self, weights: &Weights) -> Result<()> {
        weights.check_fits(&self.spec)?;
        self.online.network_mut().import(&weights.tensors)?;
        self.update_target(1.0);
        Ok(())
    }
}

impl<N: QNetwork> Policy for DqnAgent<N> {
    fn columns(&self) -> Vec<Column> {
        vec![Column::new("q", Dtype::F32, &[self.actions])]
    }

    fn step(&mut self, input: PolicyInput<'_>, output: PolicyOutput<'_>) -> Result<()> {
        let choice = self.choose(input)?;
        output.action.write(&choice.action)?;
        output.columns.into_iter().try_for_each(|column| column.write(&choice.q))
    }
}

impl<N: QNetwork> Agent for DqnAgent<N> {
    fn spec(&self) -> &EnvSpec {
        &self.spec
    }

    fn device(&self) -> &Device {
        &self.device
    }

    fn to_device(&mut self, device: &Device) {
        self.device = device.clone().without_autodiff();
        for network in [self.online.network_mut(), &mut self.target] {
            *network = network.clone().fork(&self.device);
        }
    }

    fn set_mode(&mut self, mode: Mode) {
        self.mode = mode;
    }

    fn acting_copy(&self, seed: Seed) -> Self {
        let (online, exploration) = (Learnable::new(N::clone(&self.online)), self.exploration.reseeded(seed));
        let (target, spec, device) = (self.target.clone(), self.spec.clone(), self.device.clone());
        Self { online, target, exploration, mode: Mode::Sample, spec, actions: self.actions, device }
    }

    fn refresh(&mut self, original: &Self) {
        *self.online.network_mut() = N::clone(&original.online).fork(&self.device);
    }

    fn weights(&self) -> Weights {
        Weights::new("dqn", to_table(self.exploration.config()), &*self.online, &self.spec)
    }
}

impl<N: QNetwork> OffPolicyAgent for DqnAgent<N> {
    type Network = N;

    fn online_mut(&mut self) -> &mut Learnable<N> {
        &mut self.online
    }

    fn update_target(&mut self, tau: f64) {
        soft_update(&mut self.target, &self.online, tau);
    }

    fn calibrate(&mut self, observations: Values<'_>) {
        self.online.network_mut().calibrate(observations);
        self.target.calibrate(observations);
    }
}

impl<N: QNetwork> Stateful for DqnAgent<N> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("dqn_agent", 1)?;
        self.online.save_state(state)?;
        self.target.save_state(state)?;
        self.exploration.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("dqn_agent", 1)?;
        self.online.network_mut().restore_state(state)?;
        self.target.restore_state(state)?;
        self.exploration.restore(state)
    }
}
