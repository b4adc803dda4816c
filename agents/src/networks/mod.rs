//! An agent that is made of several networks. What such agents share is written once, here.

mod acting;

pub use acting::{AgentInput, AgentOutput, EnvState};
use rlburn_core::settings::{Table, to_table};
use rlburn_core::{Column, ColumnsRef, EnvSpec, Result, Rng, Seed, StateReader, StateWriter, Stateful, Values};
use rlburn_models::{Device, Learnable, Network, Normalizer, Observation, StateDict, Upload, Weights, WeightsFile};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{ActionSet, Agent, EpsilonGreedyConfig, Mode, NetworkList, OffPolicyAgent, Update};

/// The networks of one kind of agent, and how it acts with them. [`NetworkAgent`] makes an [`Agent`] of them.
///
/// A clone must be cheap, as that of a burn module is.
pub trait Networks: Clone + Send + 'static {
    /// Its name in files of weights.
    const KIND: &'static str;

    /// Its recurrent state: what it remembers of each environment's episode.
    #[doc(alias = "RecurrentState")]
    type Memory: Default + Send + Serialize + DeserializeOwned;

    /// Its recurrent state in words, if its actions depend on one.
    const MEMORY: Option<&'static str> = if size_of::<Self::Memory>() > 0 { Some("a memory") } else { None };

    /// Its settings, which are saved with its weights. A run is not resumed with other ones.
    fn settings(&self) -> Table;

    /// Lists every network. Checkpoints depend on the order.
    fn parts(&mut self) -> NetworkList<'_>;

    /// What [`act`](Self::act) records beside each action. All are of f32.
    fn columns(&self) -> Vec<Column>;

    /// Picks an action for each environment. To pick only legal ones, [mask](Observation::mask) its values or logits.
    fn act(&self, input: AgentInput<'_, Self::Memory>) -> AgentOutput;

    /// `[N, A]`: the probability that each discrete action had, when `act` gave `output`. Off-policy evaluation needs
    /// it.
    fn probabilities(&self, _output: &AgentOutput, _is_evaluation: bool) -> Option<Vec<f32>> {
        None
    }

    /// Brings the other networks in line with those that act, or with their convolutions, which have just been loaded.
    fn follow_loaded(&mut self) {}

    /// The statistics of the observations, if these networks normalise what they are given themselves.
    #[doc(hidden)]
    fn own_normalizer(&mut self) -> Option<&mut Normalizer> {
        None
    }
}

/// Networks among which one is trained on replay, and has a target.
pub trait OffPolicyNetworks: Networks {
    /// The type of the network that is trained on replay.
    type Critic: Network;

    /// The network that is trained on replay.
    fn critic_mut(&mut self) -> &mut Learnable<Self::Critic>;

    /// Moves the target network a fraction `tau` of the way to the critic, for [`OffPolicyAgent::update_target`].
    fn update_target(&mut self, tau: f64);
}

/// [`Networks`], with modes, random streams, checkpoints and files of weights.
///
/// With probability ε, it replaces what they picked by a uniformly random, legal action. It scales continuous actions
/// to the environment's bounds.
pub struct NetworkAgent<N: Networks> {
    networks: N,
    normalizer: Option<Normalizer>,
    exploration: EpsilonGreedyConfig,
    /// For sampling and for evaluation, one for each environment that has been seen.
    env_states: [Vec<EnvState<N::Memory>>; 2],
    seed: Seed,
    /// The updates so far, which seed the noise of the next.
    updates: u64,
    current_update: Update,
    mode: Mode,
    spec: EnvSpec,
    actions: ActionSet,
    device: Device,
}

impl<N: Networks> NetworkAgent<N> {
    /// An agent for environments like `spec`, on the networks' device.
    pub fn new(mut networks: N, exploration: &EpsilonGreedyConfig, spec: &EnvSpec, seed: Seed) -> Result<Self> {
        exploration.check()?;
        let device = networks.parts().device()?;
        let actions = ActionSet::of(spec)?;
        Ok(Self::assemble(networks, exploration, spec, actions, device, seed))
    }

    fn assemble(
        networks: N,
        exploration: &EpsilonGreedyConfig,
        spec: &EnvSpec,
        actions: ActionSet,
        device: Device,
        seed: Seed,
    ) -> Self {
        Self {
            networks,
            normalizer: None,
            exploration: exploration.clone(),
            env_states: Default::default(),
            seed: seed.derive("agent"),
            updates: 0,
            current_update: Update::first(seed),
            mode: Mode::Sample,
            spec: spec.clone(),
            actions,
            device,
        }
    }

    /// Has each element of each continuous part of an observation standardised, by all observations so far. That is
    /// done by [`Agent::observe_with`], through which the sampler's steps and the built-in minibatches come.
    pub fn normalizing_observations(mut self) -> Result<Self> {
        if self.normalizer_mut().is_none() {
            self.normalizer = Some(Normalizer::for_observations(&self.spec, &self.device)?);
        }
        Ok(self)
    }

    /// Its networks.
    pub fn networks(&self) -> &N {
        &self.networks
    }

    /// Its networks, to be trained.
    pub fn networks_mut(&mut self) -> &mut N {
        &mut self.networks
    }

    /// What it picks from.
    pub fn actions(&self) -> ActionSet {
        self.actions
    }

    /// [`Agent::observe_with`], for an environment that has no columns.
    pub fn observe(&self, observations: Values<'_>) -> Result<Observation> {
        self.observe_with(observations, ColumnsRef::default())
    }

    /// The update that is being made: its number, the clock, and random streams.
    pub fn current_update(&self) -> Update {
        self.current_update
    }

    /// A random stream for one `purpose`, which changes with each [`finish_update`](OffPolicyAgent::finish_update).
    #[doc(hidden)]
    pub fn update_rng(&self, purpose: &str) -> Rng {
        self.seed.derive(purpose).nth(self.updates as usize).rng()
    }

    /// Makes a change to a copy of the networks, and keeps it if it succeeds.
    fn load(&mut self, change: impl FnOnce(NetworkList<'_>) -> Result<()>) -> Result<()> {
        let mut networks = self.networks.clone();
        let mut normalizer = self.normalizer.clone();
        change(networks.parts().with_normalizer(&mut normalizer))?;
        networks.follow_loaded();
        self.networks = networks;
        self.normalizer = normalizer;
        Ok(())
    }

    /// Networks that have an `eval_epsilon` of their own have no other ε.
    fn settings(&self) -> Table {
        let mut settings = self.networks.settings();
        if !settings.contains_key("eval_epsilon") {
            settings.extend(to_table(&self.exploration));
        }
        settings
    }
}

impl<N: Networks> Agent for NetworkAgent<N> {
    fn spec(&self) -> &EnvSpec {
        &self.spec
    }

    fn device(&self) -> &Device {
        &self.device
    }

    fn to_device(&mut self, device: &Device) {
        self.device = device.clone().without_autodiff();
        self.networks.parts().with_normalizer(&mut self.normalizer).move_to(&self.device);
    }

    fn set_mode(&mut self, mode: Mode) {
        self.mode = mode;
    }

    fn acting_copy(&self, seed: Seed) -> Self {
        let copy = Self::assemble(
            self.networks.clone(),
            &self.exploration,
            &self.spec,
            self.actions,
            self.device.clone(),
            seed,
        );
        Self { normalizer: self.normalizer.clone(), ..copy }
    }

    fn refresh(&mut self, original: &Self) {
        self.networks = original.networks.clone();
        self.normalizer = original.normalizer.clone();
        if self.device != original.device {
            self.to_device(&self.device.clone());
        }
    }

    fn calibrate(&mut self, observations: Values<'_>) {
        self.networks.parts().calibrate(observations);
    }

    fn observe_with(&self, observations: Values<'_>, columns: ColumnsRef<'_>) -> Result<Observation> {
        let observation = Observation::of(&self.spec, observations, columns, &self.device)?;
        Ok(self.normalizer.as_ref().map(|normalizer| normalizer.normalize(&observation)).unwrap_or(observation))
    }

    fn observe_in(&self, upload: &mut Upload<'_>, main: Values<'_>, columns: ColumnsRef<'_>) -> Result<Observation> {
        match self.normalizer {
            Some(_) => self.observe_with(main, columns),
            None => Observation::upload(&self.spec, main, columns, upload),
        }
    }

    fn normalizer_mut(&mut self) -> Option<&mut Normalizer> {
        self.normalizer.as_mut().or_else(|| self.networks.own_normalizer())
    }

    fn begin_update(&mut self, number: u64, steps: u64) {
        self.current_update.number = number;
        self.current_update.steps = steps;
    }

    fn weights(&self) -> Weights {
        let mut normalizer = self.normalizer.clone();
        self.networks.clone().parts().with_normalizer(&mut normalizer).weights(N::KIND, self.settings(), &self.spec)
    }

    fn all_tensors(&self) -> StateDict {
        self.networks.clone().parts().with_normalizer(&mut self.normalizer.clone()).tensors()
    }

    fn load_all(&mut self, file: &WeightsFile) -> Result<()> {
        file.check_fits(N::KIND, &self.spec)?;
        self.load(|parts| parts.load_all(file))
    }

    fn load_conv(&mut self, file: &WeightsFile, prefix: Option<&str>) -> Result<()> {
        self.load(|parts| parts.load_conv(file, prefix))
    }
}

impl<N: OffPolicyNetworks> OffPolicyAgent for NetworkAgent<N> {
    type Network = N::Critic;

    fn online_mut(&mut self) -> &mut Learnable<N::Critic> {
        self.networks.critic_mut()
    }

    fn update_target(&mut self, tau: f64) {
        self.networks.update_target(tau);
    }

    fn finish_update(&mut self) {
        self.updates += 1;
    }
}

/// What a checkpoint holds beside the networks. `M` is what they remember of an episode.
#[derive(Serialize, Deserialize)]
struct NetworkAgentV1<M> {
    seed: Seed,
    updates: u64,
    env_states: [Vec<(Rng, M)>; 2],
}

impl<N: Networks> Stateful for NetworkAgent<N> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section(N::KIND, 1)?;
        state.settings(&self.settings())?;
        self.networks.clone().parts().with_normalizer(&mut self.normalizer.clone()).save(state)?;
        let env_states = self
            .env_states
            .each_ref()
            .map(|env_states| env_states.iter().map(|own| (own.rng.clone(), &own.memory)).collect());
        state.value(&NetworkAgentV1 { seed: self.seed, updates: self.updates, env_states })
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section(N::KIND, 1)?;
        state.settings("agent", &self.settings())?;
        self.networks.parts().with_normalizer(&mut self.normalizer).restore(state)?;
        let stored: NetworkAgentV1<N::Memory> = state.value()?;
        self.seed = stored.seed;
        self.updates = stored.updates;
        self.env_states = stored
            .env_states
            .map(|env_states| env_states.into_iter().map(|(rng, memory)| EnvState { rng, memory }).collect());
        Ok(())
    }
}
