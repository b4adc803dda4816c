//! The DQN agent (Mnih et al. 2015), for plain, categorical, quantile, noisy and recurrent networks alike.

mod acting;

pub use acting::Choice;
use acting::RecurrentStates;
use rlburn_core::settings::to_table;
use rlburn_core::{Columns, ColumnsRef, EnvSpec, Error, Result, Seed, StateReader, StateWriter, Stateful, Values};
use rlburn_models::burn::module::Module;
use rlburn_models::{
    AnyTensor, Device, Learnable, Normalizer, Observation, QInput, QNetwork, QOutput, StateDict, Tensor, Upload,
    Weights, WeightsFile, parameter_list, soft_update,
};
use serde::{Deserialize, Serialize};

use crate::network_list::UNNAMED;
use crate::{ActionSet, Agent, EpsilonGreedy, EpsilonGreedyConfig, Mode, NetworkList, OffPolicyAgent, Update};

const KIND: &str = "dqn";

/// An online Q-network, its target, and ε-greedy exploration.
///
/// A noisy network samples new noise for each step of sampling, and for each of the three kinds of pass in each update.
/// In evaluation it has none.
///
/// Every pass normalises its observations if the agent does, and gives illegal actions a Q of −10¹². So a loss that
/// takes a maximum or a softmax obeys an action mask.
#[derive(Debug)]
pub struct DqnAgent<N> {
    networks: QNetworks<N>,
    exploration: EpsilonGreedy,
    states: RecurrentStates,
    noise: Seed,
    /// The calls of `finish_update` so far, which the next noise follows from.
    updates: u64,
    current_update: Update,
    /// The latents of the last pass with gradients.
    trained_latents: Option<Tensor<2>>,
    stores_latent: bool,
    mode: Mode,
    spec: EnvSpec,
    actions: usize,
    device: Device,
}

#[derive(Clone, Debug)]
struct QNetworks<N> {
    online: Learnable<N>,
    target: N,
    normalizer: Option<Normalizer>,
}

impl<N: QNetwork> QNetworks<N> {
    /// The target starts as an exact copy.
    fn new(network: N, normalizer: Option<Normalizer>, seed: Seed) -> Self {
        let online = Learnable::seeded(network, seed);
        Self { target: N::clone(&online), online, normalizer }
    }

    fn parts(&mut self) -> NetworkList<'_> {
        let parts = NetworkList::default().acting(UNNAMED, self.online.network_mut()).learning(&mut self.target);
        parts.with_normalizer(&mut self.normalizer)
    }
}

/// One pass of `network`, on normalised observations, with the Q of illegal actions masked.
fn pass(network: &impl QNetwork, normalizer: Option<&Normalizer>, input: QInput<'_>) -> QOutput {
    let normalized = normalizer.map(|normalizer| normalizer.normalize(input.observation));
    let mut input = input;
    input.observation = normalized.as_ref().unwrap_or(input.observation);
    let mut output = network.forward(input);
    output.q = input.observation.mask(output.q);
    output
}

impl<N: QNetwork> DqnAgent<N> {
    /// An agent for environments like `spec`, on the network's device. The target starts as an exact copy.
    pub fn new(network: N, exploration: &EpsilonGreedyConfig, spec: &EnvSpec, seed: Seed) -> Result<Self> {
        let actions = ActionSet::count(spec, "DQN")?;
        let mut networks = QNetworks::new(network, None, seed);
        let device = networks.parts().device()?;
        let blank = Observation::of(
            spec,
            spec.observation.zeros(1).values(),
            Columns::new(&spec.columns(), 1).view(),
            &device,
        )?;
        let shape = networks.online.forward((&blank).into()).q.dims();
        if shape != [1, actions] {
            return Err(Error::Invalid(format!("for one observation the network gives {shape:?}, not [1, {actions}]")));
        }
        Ok(Self::assemble(networks, exploration.init(seed)?, spec, actions, device, seed))
    }

    fn assemble(
        networks: QNetworks<N>,
        exploration: EpsilonGreedy,
        spec: &EnvSpec,
        actions: usize,
        device: Device,
        seed: Seed,
    ) -> Self {
        Self {
            networks,
            exploration,
            states: RecurrentStates::default(),
            noise: seed.derive("noise"),
            updates: 0,
            current_update: Update::first(seed),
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
        match self.network().latent_shape() {
            Some(_) => Ok(Self { stores_latent: true, ..self }),
            None => Err(Error::setting("agent.store_latent", "needs a network with convolutions")),
        }
    }

    /// Has each element of each continuous part of an observation standardised, by all observations so far.
    pub fn normalizing_observations(mut self) -> Result<Self> {
        self.networks.normalizer = Some(Normalizer::for_observations(&self.spec, &self.device)?);
        Ok(self)
    }

    /// The online network.
    pub fn network(&self) -> &N {
        &self.networks.online
    }

    /// The update that is being made: its number, the clock, and random streams.
    pub fn current_update(&self) -> Update {
        self.current_update
    }

    /// [`Agent::observe_with`], for an environment that has no columns.
    pub fn observe(&self, observations: Values<'_>) -> Result<Observation> {
        self.observe_with(observations, ColumnsRef::default())
    }

    /// The online network, with gradients.
    pub fn forward<'a>(&mut self, input: impl Into<QInput<'a>>) -> QOutput {
        let input = self.with_noise(input.into(), "forward");
        let output = pass(self.networks.online.tracked(), self.networks.normalizer.as_ref(), input);
        self.trained_latents = output.latent.clone().map(Tensor::without_autodiff);
        output
    }

    /// The online network, without gradients.
    pub fn online<'a>(&self, input: impl Into<QInput<'a>>) -> QOutput {
        pass(self.network(), self.networks.normalizer.as_ref(), self.with_noise(input.into(), "online"))
    }

    /// The target network.
    pub fn target<'a>(&self, input: impl Into<QInput<'a>>) -> QOutput {
        pass(&self.networks.target, self.networks.normalizer.as_ref(), self.with_noise(input.into(), "target"))
    }

    /// What makes its passes depend on more than its networks' parameters, which a CUDA graph would not repeat.
    #[doc(hidden)]
    pub fn obstacle_to_graphs(&self) -> Option<&'static str> {
        let normalizes = self.networks.normalizer.as_ref().map(|_| "`agent.normalize_observations`");
        normalizes.or_else(|| self.network().obstacle_to_graphs())
    }

    /// The target network's parameters, for a graph to look at.
    #[doc(hidden)]
    pub fn target_tensors(&self) -> Vec<AnyTensor> {
        parameter_list(&self.networks.target)
    }

    fn with_noise<'a>(&self, mut input: QInput<'a>, pass: &str) -> QInput<'a> {
        input.noise = self.noise_in(self.mode, pass, self.updates);
        input
    }

    fn noise_in(&self, mode: Mode, pass: &str, count: u64) -> Option<Seed> {
        (!mode.is_evaluation()).then(|| self.noise.derive(pass).nth(count as usize))
    }

    /// Makes a change to a copy of the networks, and keeps it if it succeeds.
    fn load(&mut self, change: impl FnOnce(NetworkList<'_>) -> Result<()>) -> Result<()> {
        let mut networks = self.networks.clone();
        change(networks.parts())?;
        self.networks = networks;
        self.update_target(1.0);
        Ok(())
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
        self.networks.parts().move_to(&self.device);
    }

    fn set_mode(&mut self, mode: Mode) {
        self.mode = mode;
    }

    fn acting_copy(&self, seed: Seed) -> Self {
        let networks = QNetworks::new(self.network().clone(), self.networks.normalizer.clone(), seed);
        let exploration = self.exploration.reseeded(seed);
        let copy = Self::assemble(networks, exploration, &self.spec, self.actions, self.device.clone(), seed);
        Self { stores_latent: self.stores_latent, ..copy }
    }

    fn refresh(&mut self, original: &Self) {
        soft_update(self.networks.online.network_mut(), &original.network().clone().fork(&self.device), 1.0);
        self.networks.normalizer = original.networks.normalizer.clone().fork(&self.device);
    }

    fn calibrate(&mut self, observations: Values<'_>) {
        self.networks.parts().calibrate(observations);
    }

    fn observe_in(&self, upload: &mut Upload<'_>, main: Values<'_>, columns: ColumnsRef<'_>) -> Result<Observation> {
        Observation::upload(&self.spec, main, columns, upload)
    }

    fn normalizer_mut(&mut self) -> Option<&mut Normalizer> {
        self.networks.normalizer.as_mut()
    }

    fn begin_update(&mut self, number: u64, steps: u64) {
        self.current_update.number = number;
        self.current_update.steps = steps;
    }

    fn weights(&self) -> Weights {
        self.networks.clone().parts().weights(KIND, to_table(self.exploration.config()), &self.spec)
    }

    fn all_tensors(&self) -> StateDict {
        self.networks.clone().parts().tensors()
    }

    /// The file may also be one of rlpyt's.
    fn load_all(&mut self, file: &WeightsFile) -> Result<()> {
        file.check_fits(KIND, &self.spec)?;
        self.load(|parts| parts.load_all(file))
    }

    fn load_conv(&mut self, file: &WeightsFile, prefix: Option<&str>) -> Result<()> {
        self.load(|parts| parts.load_conv(file, prefix))
    }
}

impl<N: QNetwork> OffPolicyAgent for DqnAgent<N> {
    type Network = N;

    fn online_mut(&mut self) -> &mut Learnable<N> {
        &mut self.networks.online
    }

    fn update_target(&mut self, tau: f64) {
        soft_update(&mut self.networks.target, &self.networks.online, tau);
    }

    fn finish_update(&mut self) {
        self.updates += 1;
        if let Some(latents) = self.trained_latents.take() {
            self.networks.online.network_mut().note_latents(latents);
        }
    }

    fn reset(&mut self, perturbation: f64) -> Result<()> {
        let seed = self.noise.derive("reset").nth(self.updates as usize);
        *self.networks.online.network_mut() = self.network().shrunk_and_perturbed(seed, perturbation)?.valid();
        self.update_target(1.0);
        Ok(())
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
        self.networks.clone().parts().save(state)?;
        state.value(&DqnAgentV1 {
            noise: self.noise,
            updates: self.updates,
            recurrent_states: self.states.0.clone(),
        })?;
        self.exploration.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("dqn_agent", 1)?;
        self.networks.parts().restore(state)?;
        let stored: DqnAgentV1 = state.value()?;
        self.noise = stored.noise;
        self.updates = stored.updates;
        self.states = RecurrentStates(stored.recurrent_states);
        self.exploration.restore(state)
    }
}
