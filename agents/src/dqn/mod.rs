//! The DQN agent (Mnih et al. 2015), for plain, categorical, noisy and recurrent networks alike.

mod acting;

pub use acting::Choice;
use acting::RecurrentStates;
use rlburn_core::settings::to_table;
use rlburn_core::{EnvSpec, Error, Result, Seed, StateReader, StateWriter, Stateful, Values};
use rlburn_models::{
    Device, Learnable, Observation, QInput, QNetwork, QOutput, Tensor, Weights, WeightsFile, soft_update,
};
use serde::{Deserialize, Serialize};

use crate::{ActionSet, Agent, EpsilonGreedy, EpsilonGreedyConfig, Mode, OffPolicyAgent};

const KIND: &str = "dqn";

/// An online Q-network, its target, and ε-greedy exploration.
///
/// A noisy network draws new noise for each step of sampling, and for each of the three kinds of pass in each update.
/// In evaluation it has none.
#[derive(Debug)]
pub struct DqnAgent<N> {
    online: Learnable<N>,
    target: N,
    exploration: EpsilonGreedy,
    states: RecurrentStates,
    noise: Seed,
    /// The updates so far, which the noise of the next is drawn by.
    updates: u64,
    /// Of the last pass with gradients.
    trained_latents: Option<Tensor<2>>,
    stores_latent: bool,
    mode: Mode,
    spec: EnvSpec,
    actions: usize,
    device: Device,
}

impl<N: QNetwork> DqnAgent<N> {
    /// An agent for environments like `spec`, on the network's device. The target starts as an exact copy.
    pub fn new(network: N, exploration: &EpsilonGreedyConfig, spec: &EnvSpec, seed: Seed) -> Result<Self> {
        let actions = ActionSet::count(spec, "DQN")?;
        let device = network.devices().pop().ok_or_else(|| Error::Invalid("the network has no parameters".into()))?;
        let agent = Self::assemble(network, exploration.init(seed)?, spec, actions, device.without_autodiff(), seed);
        match agent.online(&agent.observe(spec.observation.zeros(1).values())?).q.dims() {
            [1, outputs] if outputs == actions => Ok(agent),
            shape => {
                Err(Error::Invalid(format!("for one observation the network gives {shape:?}, not [1, {actions}]")))
            }
        }
    }

    fn assemble(
        network: N,
        exploration: EpsilonGreedy,
        spec: &EnvSpec,
        actions: usize,
        device: Device,
        seed: Seed,
    ) -> Self {
        let online = Learnable::seeded(network, seed);
        Self {
            target: N::clone(&online),
            online,
            exploration,
            states: RecurrentStates::default(),
            noise: seed.derive("noise"),
            updates: 0,
            trained_latents: None,
            stores_latent: false,
            mode: Mode::Sample,
            spec: spec.clone(),
            actions,
            device,
        }
    }

    /// Has each step also record what the torso made of the observation, as the column `latent`.
    pub fn storing_latent(self) -> Result<Self> {
        match self.online.latent_shape() {
            Some(_) => Ok(Self { stores_latent: true, ..self }),
            None => Err(Error::setting("agent.store_latent", "needs a network with convolutions")),
        }
    }

    /// The online network.
    pub fn network(&self) -> &N {
        &self.online
    }

    /// Copies observations to the agent's device.
    pub fn observe(&self, observations: Values<'_>) -> Result<Observation> {
        Observation::new(&self.spec.observation, observations, &self.device)
    }

    /// The online network, with gradients.
    pub fn forward<'a>(&mut self, input: impl Into<QInput<'a>>) -> QOutput {
        let input = self.with_noise(input.into(), "forward");
        let output = self.online.tracked().forward(input);
        self.trained_latents = output.latent.clone().map(Tensor::without_autodiff);
        output
    }

    /// The online network, without gradients.
    pub fn online<'a>(&self, input: impl Into<QInput<'a>>) -> QOutput {
        self.online.forward(self.with_noise(input.into(), "online"))
    }

    /// The target network.
    pub fn target<'a>(&self, input: impl Into<QInput<'a>>) -> QOutput {
        self.target.forward(self.with_noise(input.into(), "target"))
    }

    fn with_noise<'a>(&self, mut input: QInput<'a>, pass: &str) -> QInput<'a> {
        input.noise = self.noise_in(self.mode, pass, self.updates);
        input
    }

    fn noise_in(&self, mode: Mode, pass: &str, count: u64) -> Option<Seed> {
        (!mode.is_evaluation()).then(|| self.noise.derive(pass).nth(count as usize))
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
        let (network, exploration) = (N::clone(&self.online), self.exploration.reseeded(seed));
        let copy = Self::assemble(network, exploration, &self.spec, self.actions, self.device.clone(), seed);
        Self { stores_latent: self.stores_latent, ..copy }
    }

    fn refresh(&mut self, original: &Self) {
        *self.online.network_mut() = N::clone(&original.online).fork(&self.device);
    }

    fn calibrate(&mut self, observations: Values<'_>) {
        self.online.network_mut().calibrate(observations);
        self.target.calibrate(observations);
    }

    fn weights(&self) -> Weights {
        let settings = [to_table(self.exploration.config()), self.online.settings()];
        Weights::new(KIND, settings, self.online.export(), &self.spec)
    }

    /// The file may also be one of rlpyt's.
    fn load_all(&mut self, file: &WeightsFile) -> Result<()> {
        file.check_fits(KIND, &self.spec)?;
        file.load_all(self.online.network_mut()).map(|()| self.update_target(1.0))
    }

    fn load_conv(&mut self, file: &WeightsFile, prefix: Option<&str>) -> Result<()> {
        file.load_conv(prefix, self.online.network_mut()).map(|()| self.update_target(1.0))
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

    fn finish_update(&mut self) {
        self.updates += 1;
        if let Some(latents) = self.trained_latents.take() {
            self.online.network_mut().note_latents(latents);
        }
    }
}

/// What a checkpoint holds beside the networks and the exploration.
#[derive(Serialize, Deserialize)]
struct DqnAgentV1 {
    noise: Seed,
    updates: u64,
    recurrent_states: [Vec<f32>; 2],
}

impl<N: QNetwork> Stateful for DqnAgent<N> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("dqn_agent", 1)?;
        self.online.save_state(state)?;
        self.target.save_state(state)?;
        state.value(&DqnAgentV1 {
            noise: self.noise,
            updates: self.updates,
            recurrent_states: self.states.0.clone(),
        })?;
        self.exploration.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("dqn_agent", 1)?;
        self.online.network_mut().restore_state(state)?;
        self.target.restore_state(state)?;
        let stored: DqnAgentV1 = state.value()?;
        self.noise = stored.noise;
        self.updates = stored.updates;
        self.states = RecurrentStates(stored.recurrent_states);
        self.exploration.restore(state)
    }
}
