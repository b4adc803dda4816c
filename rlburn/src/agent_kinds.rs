//! From the tables `[model]` and `[agent]` to each kind of agent.

use rlburn_agents::{
    ActorCritic, ActorCriticConfig, Agent, AveragedQ, AveragedQConfig, DqnAgent, EpsilonGreedyConfig, NetworkAgent,
    Networks, Options, OptionsConfig, RecurrentActorCritic, SacNetworks, SacNetworksConfig, SoftActorCritic,
    SoftActorCriticConfig, SoftQ, SoftQConfig, Td3Networks, Td3NetworksConfig,
};
use rlburn_core::{EnvSpec, Error, Result, Schedule, Seed, Space};
use rlburn_models::{Device, ModelBuilder, ModelConfig, Normalizer, PlainModel, QModel, Role, WeightsFile};

use crate::TrainedAgent;
use crate::named::Named;
use crate::settings::{PartSettings, Settings};
use crate::torsos::Torsos;

pub(crate) type Build<A> = Box<dyn Fn(&EnvSpec, Seed, &Device) -> Result<A> + Sync>;

/// An agent that can be built from settings, so that a registered algorithm can train it.
///
/// The built-in agents are such. For one of your own, implement [`ConfiguredNetworks`].
pub trait ConfiguredAgent: Agent {
    /// Its name in files of weights.
    #[doc(hidden)]
    const KIND: &'static str;

    /// Whether it can pick such actions.
    #[doc(hidden)]
    fn can_pick(actions: &Space) -> bool;

    /// Takes its settings, with the usual defaults.
    #[doc(hidden)]
    fn take(settings: &mut Settings, torsos: &Torsos) -> Result<Build<Self>>;
}

/// [`Networks`] of your own that can be built from settings. Their [`NetworkAgent`] is then a [`ConfiguredAgent`].
///
/// [`Networks::settings`] must give the `Config` back, so that saved weights can be loaded. The agent also has the
/// settings of ε-greedy exploration, where ε is 0 by default, and `normalize_observations`.
pub trait ConfiguredNetworks: Networks {
    /// Their keys in the table `[agent]`.
    type Config: PartSettings;

    /// Initialises the networks with `model`, which follows the table `[model]`. Give each a seed of its own.
    fn init(
        config: &Self::Config,
        model: &dyn Fn(Role, Seed) -> Result<PlainModel>,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<Self>;
}

/// What the settings are where none are given.
#[derive(Default)]
pub(crate) struct Defaults {
    pub(crate) model: ModelConfig,
    pub(crate) exploration: EpsilonGreedyConfig,
}

/// The settings that most agents have.
struct Common {
    model: ModelBuilder,
    exploration: EpsilonGreedyConfig,
    normalizes: bool,
    clip: ObservationClip,
}

impl Defaults {
    /// Two hidden layers of 64, and no random actions.
    fn small() -> Self {
        let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::constant(0.0)).eval_epsilon(0.0);
        Self { model: ModelConfig::default().hidden_sizes(vec![64, 64]), exploration }
    }

    fn take(self, settings: &mut Settings, torsos: &Torsos) -> Result<Common> {
        Ok(Common {
            model: torsos.take_model(settings, self.model)?,
            exploration: settings.take("agent", self.exploration)?,
            normalizes: take_normalizes(settings)?,
            clip: ObservationClip::take(settings)?,
        })
    }
}

fn take_normalizes(settings: &mut Settings) -> Result<bool> {
    settings.take_one("agent", "normalize_observations", false)
}

/// The setting `agent.observation_clip`.
#[derive(Clone, Copy)]
struct ObservationClip(f64);

impl ObservationClip {
    fn take(settings: &mut Settings) -> Result<Self> {
        settings.take_one("agent", "observation_clip", Normalizer::DEFAULT_CLIP).map(Self)
    }

    fn apply<A: Agent>(self, mut agent: A) -> Result<A> {
        match agent.normalizer_mut() {
            Some(normalizer) => normalizer.set_clip(self.0)?,
            None if self.0 == Normalizer::DEFAULT_CLIP => {}
            None => return Err(Error::setting("agent.observation_clip", "needs `agent.normalize_observations`")),
        }
        Ok(agent)
    }
}

fn normalizing_if<N: Networks>(normalizes: bool, agent: NetworkAgent<N>) -> Result<NetworkAgent<N>> {
    if normalizes { agent.normalizing_observations() } else { Ok(agent) }
}

/// What initialises each of an agent's networks.
type Model<'a> = &'a dyn Fn(Role, Seed) -> Result<PlainModel>;

impl Common {
    fn build<N: Networks>(
        self,
        init: impl Fn(Model<'_>, &EpsilonGreedyConfig, &EnvSpec, Seed) -> Result<NetworkAgent<N>> + Sync + 'static,
    ) -> Build<NetworkAgent<N>> {
        Box::new(move |spec, seed, device| {
            let agent = init(&self.model.for_roles(spec, device), &self.exploration, spec, seed)?;
            self.clip.apply(normalizing_if(self.normalizes, agent)?)
        })
    }
}

pub(crate) fn dqn(settings: &mut Settings, torsos: &Torsos, defaults: Defaults) -> Result<Build<DqnAgent<QModel>>> {
    let Common { model, exploration, normalizes, clip } = defaults.take(settings, torsos)?;
    let stores_latent = settings.take_one("agent", "store_latent", false)?;
    Ok(Box::new(move |spec, seed, device| {
        let agent = DqnAgent::new(model.init_q(spec, seed, device)?, &exploration, spec, seed)?;
        let agent = clip.apply(if normalizes { agent.normalizing_observations()? } else { agent })?;
        if stores_latent { agent.storing_latent() } else { Ok(agent) }
    }))
}

pub(crate) fn averaged_q(
    settings: &mut Settings,
    torsos: &Torsos,
    defaults: Defaults,
) -> Result<Build<NetworkAgent<AveragedQ>>> {
    let common = defaults.take(settings, torsos)?;
    let own = settings.take("agent", AveragedQConfig::default())?;
    Ok(common.build(move |model, exploration, spec, seed| own.init(model, exploration, spec, seed)))
}

pub(crate) fn soft_q(
    settings: &mut Settings,
    torsos: &Torsos,
    defaults: Defaults,
    own: SoftQConfig,
) -> Result<Build<NetworkAgent<SoftQ>>> {
    let common = defaults.take(settings, torsos)?;
    let own = settings.take("agent", own)?;
    Ok(common.build(move |model, exploration, spec, seed| own.init(model, exploration, spec, seed)))
}

pub(crate) fn soft_actor_critic(
    settings: &mut Settings,
    torsos: &Torsos,
    defaults: Defaults,
) -> Result<Build<NetworkAgent<SoftActorCritic>>> {
    let common = defaults.take(settings, torsos)?;
    let own = settings.take("agent", SoftActorCriticConfig::default())?;
    Ok(common.build(move |model, exploration, spec, seed| own.init(model, exploration, spec, seed)))
}

pub(crate) fn sac(
    settings: &mut Settings,
    torsos: &Torsos,
    defaults: Defaults,
    own: SacNetworksConfig,
) -> Result<Build<NetworkAgent<SacNetworks>>> {
    let common = defaults.take(settings, torsos)?;
    let own = settings.take("agent", own)?;
    Ok(common.build(move |model, exploration, spec, seed| own.init(model, exploration, spec, seed)))
}

pub(crate) fn td3(
    settings: &mut Settings,
    torsos: &Torsos,
    defaults: Defaults,
    own: Td3NetworksConfig,
) -> Result<Build<NetworkAgent<Td3Networks>>> {
    let common = defaults.take(settings, torsos)?;
    let own = settings.take("agent", own)?;
    Ok(common.build(move |model, exploration, spec, seed| own.init(model, exploration, spec, seed)))
}

pub(crate) fn options(
    settings: &mut Settings,
    torsos: &Torsos,
    model: ModelConfig,
    own: OptionsConfig,
) -> Result<Build<NetworkAgent<Options>>> {
    let model = torsos.take_model(settings, model)?;
    let own = settings.take("agent", own)?;
    let normalizes = take_normalizes(settings)?;
    let clip = ObservationClip::take(settings)?;
    Ok(Box::new(move |spec, seed, device| {
        clip.apply(normalizing_if(normalizes, own.init(model.for_roles(spec, device), spec, seed)?)?)
    }))
}

pub(crate) fn actor_critic(
    settings: &mut Settings,
    torsos: &Torsos,
    model: ModelConfig,
) -> Result<Build<NetworkAgent<ActorCritic>>> {
    let model = torsos.take_model(settings, model)?;
    let own = settings.take("agent", ActorCriticConfig::default())?;
    let clip = ObservationClip::take(settings)?;
    Ok(Box::new(move |spec, seed, device| clip.apply(own.init(model.for_roles(spec, device), spec, seed)?)))
}

pub(crate) fn recurrent_actor_critic(
    settings: &mut Settings,
    torsos: &Torsos,
    model: ModelConfig,
) -> Result<Build<NetworkAgent<RecurrentActorCritic>>> {
    let model = torsos.take_model(settings, model.recurrent(true))?;
    let own = settings.take("agent", ActorCriticConfig::default())?;
    let clip = ObservationClip::take(settings)?;
    Ok(Box::new(move |spec, seed, device| {
        clip.apply(own.init_recurrent(model.recurrent_for_roles(spec, device), spec, seed)?)
    }))
}

fn is_discrete(actions: &Space) -> bool {
    matches!(actions, Space::Discrete { .. })
}

fn is_continuous(actions: &Space) -> bool {
    matches!(actions, Space::Continuous { .. })
}

fn is_discrete_or_continuous(actions: &Space) -> bool {
    is_discrete(actions) || is_continuous(actions)
}

/// Implements [`ConfiguredAgent`] from an agent's kind, the actions that it can pick, and what takes its settings.
macro_rules! configured {
    ($($agent:ty: $kind:expr, $can_pick:expr, $take:expr;)*) => {$(
        impl ConfiguredAgent for $agent {
            const KIND: &'static str = $kind;

            fn can_pick(actions: &Space) -> bool {
                $can_pick(actions)
            }

            fn take(settings: &mut Settings, torsos: &Torsos) -> Result<Build<Self>> {
                $take(settings, torsos)
            }
        }
    )*};
}

configured! {
    DqnAgent<QModel>: "dqn", is_discrete,
        |settings, torsos| dqn(settings, torsos, Defaults::default());
    NetworkAgent<AveragedQ>: <AveragedQ>::KIND, is_discrete,
        |settings, torsos| averaged_q(settings, torsos, Defaults::default());
    NetworkAgent<SoftQ>: <SoftQ>::KIND, is_discrete,
        |settings, torsos| soft_q(settings, torsos, Defaults::small(), SoftQConfig::default());
    NetworkAgent<SoftActorCritic>: <SoftActorCritic>::KIND, is_discrete_or_continuous,
        |settings, torsos| soft_actor_critic(settings, torsos, Defaults::small());
    NetworkAgent<SacNetworks>: <SacNetworks>::KIND, is_continuous,
        |settings, torsos| sac(settings, torsos, Defaults::small(), SacNetworksConfig::default());
    NetworkAgent<Td3Networks>: <Td3Networks>::KIND, is_continuous,
        |settings, torsos| td3(settings, torsos, Defaults::small(), Td3NetworksConfig::default());
    NetworkAgent<Options>: <Options>::KIND, is_discrete_or_continuous,
        |settings, torsos| options(settings, torsos, Defaults::small().model, OptionsConfig::default());
    NetworkAgent<ActorCritic>: <ActorCritic>::KIND, |_| true,
        |settings, torsos| actor_critic(settings, torsos, Defaults::small().model);
    NetworkAgent<RecurrentActorCritic>: RecurrentActorCritic::KIND, |_| true,
        |settings, torsos| recurrent_actor_critic(settings, torsos, Defaults::small().model);
}

impl<N: ConfiguredNetworks> ConfiguredAgent for NetworkAgent<N> {
    const KIND: &'static str = N::KIND;

    /// It is left to `init` to refuse.
    fn can_pick(_: &Space) -> bool {
        true
    }

    fn take(settings: &mut Settings, torsos: &Torsos) -> Result<Build<Self>> {
        let common = Defaults::small().take(settings, torsos)?;
        let own = settings.take("agent", N::Config::default())?;
        Ok(common.build(move |model, exploration, spec, seed| {
            NetworkAgent::new(N::init(&own, model, spec, seed)?, exploration, spec, seed)
        }))
    }
}

type TakeLoader = fn(WeightsFile, &mut Settings, &Torsos) -> Result<Build<TrainedAgent>>;

/// The kinds of agent whose weights can be loaded.
#[derive(Clone)]
pub(crate) struct AgentKinds(Named<TakeLoader>);

impl AgentKinds {
    pub(crate) fn built_in() -> Self {
        let mut kinds = Self(Named::default());
        kinds.add::<DqnAgent<QModel>>();
        kinds.add::<NetworkAgent<AveragedQ>>();
        kinds.add::<NetworkAgent<SoftQ>>();
        kinds.add::<NetworkAgent<SoftActorCritic>>();
        kinds.add::<NetworkAgent<SacNetworks>>();
        kinds.add::<NetworkAgent<Td3Networks>>();
        kinds.add::<NetworkAgent<Options>>();
        kinds.add::<NetworkAgent<ActorCritic>>();
        kinds.add::<NetworkAgent<RecurrentActorCritic>>();
        kinds
    }

    pub(crate) fn add<A: ConfiguredAgent>(&mut self) {
        self.0.add(A::KIND, |file, settings, torsos| {
            let build = A::take(settings, torsos)?;
            Ok(Box::new(move |spec, seed, device| {
                let mut agent = build(spec, seed, device)?;
                agent.load_all(&file)?;
                Ok(TrainedAgent::new(agent))
            }))
        });
    }

    /// What plays the weights of `file`, whose own settings must be among those given.
    pub(crate) fn for_file(
        &self,
        file: WeightsFile,
        settings: &mut Settings,
        torsos: &Torsos,
    ) -> Result<Build<TrainedAgent>> {
        let kind = file.own().map_or("dqn", |own| &own.kind);
        match self.0.get(kind) {
            Some((_, take)) => take(file, settings, torsos),
            None => Err(file.refusal(format!("it holds a `{kind}` agent, which this program cannot build"))),
        }
    }
}
