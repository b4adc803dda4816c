//! From the tables `[model]` and `[agent]` to each kind of agent.

use rlburn_agents::{
    ActorCritic, ActorCriticConfig, Agent, AveragedQ, AveragedQConfig, DqnAgent, EpsilonGreedyConfig, NetworkAgent,
    Networks, Options, OptionsConfig, SoftActorCritic, SoftActorCriticConfig, SoftQ, SoftQConfig,
};
use rlburn_core::{EnvSpec, Policy, Result, Seed, settings};
use rlburn_models::{Device, ModelConfig, QModel, WeightsFile};

use crate::run;
use crate::settings::Settings;

pub(crate) type Build<A> = Box<dyn Fn(&EnvSpec, Seed, &Device) -> Result<A> + Sync>;

/// What the settings are where none are given.
#[derive(Default)]
pub(crate) struct Defaults {
    pub(crate) model: ModelConfig,
    pub(crate) exploration: EpsilonGreedyConfig,
}

impl Defaults {
    fn take(self, settings: &mut Settings) -> Result<(ModelConfig, EpsilonGreedyConfig)> {
        Ok((settings.take("model", self.model)?, settings.take("agent", self.exploration)?))
    }
}

settings! {
    /// What a DQN agent records beside its actions.
    struct RecordingConfig {
        /// Whether each step also gives the torso's output. With a frozen torso, DQN then replays those.
        store_latent: bool = false,
    }
}

pub(crate) fn dqn(settings: &mut Settings, defaults: Defaults) -> Result<Build<DqnAgent<QModel>>> {
    let ((model, exploration), recording) =
        (defaults.take(settings)?, settings.take("agent", RecordingConfig::default())?);
    Ok(Box::new(move |spec, seed, device| {
        let agent = DqnAgent::new(model.init_q(spec, seed, device)?, &exploration, spec, seed)?;
        if recording.store_latent { agent.storing_latent() } else { Ok(agent) }
    }))
}

pub(crate) fn averaged_q(settings: &mut Settings, defaults: Defaults) -> Result<Build<NetworkAgent<AveragedQ>>> {
    let ((model, exploration), own) = (defaults.take(settings)?, settings.take("agent", AveragedQConfig::default())?);
    Ok(Box::new(move |spec, seed, device| own.init(model.builder(&spec.observation, device), &exploration, spec, seed)))
}

pub(crate) fn soft_q(
    settings: &mut Settings,
    defaults: Defaults,
    own: SoftQConfig,
) -> Result<Build<NetworkAgent<SoftQ>>> {
    let ((model, exploration), own) = (defaults.take(settings)?, settings.take("agent", own)?);
    Ok(Box::new(move |spec, seed, device| own.init(model.builder(&spec.observation, device), &exploration, spec, seed)))
}

pub(crate) fn soft_actor_critic(
    settings: &mut Settings,
    defaults: Defaults,
) -> Result<Build<NetworkAgent<SoftActorCritic>>> {
    let ((model, exploration), own) =
        (defaults.take(settings)?, settings.take("agent", SoftActorCriticConfig::default())?);
    Ok(Box::new(move |spec, seed, device| own.init(model.builder(&spec.observation, device), &exploration, spec, seed)))
}

pub(crate) fn options(
    settings: &mut Settings,
    model: ModelConfig,
    own: OptionsConfig,
) -> Result<Build<NetworkAgent<Options>>> {
    let (model, own) = (settings.take("model", model)?, settings.take("agent", own)?);
    Ok(Box::new(move |spec, seed, device| own.init(model.builder(&spec.observation, device), spec, seed)))
}

pub(crate) fn actor_critic(settings: &mut Settings, model: ModelConfig) -> Result<Build<NetworkAgent<ActorCritic>>> {
    let (model, own) = (settings.take("model", model)?, settings.take("agent", ActorCriticConfig::default())?);
    Ok(Box::new(move |spec, seed, device| own.init(model.builder(&spec.observation, device), spec, seed)))
}

/// What plays the weights of `file`, whose own settings must be among those given.
pub(crate) fn for_file(file: WeightsFile, settings: &mut Settings) -> Result<Build<Box<dyn Policy>>> {
    fn loading<A: Agent>(file: WeightsFile, build: Build<A>) -> Build<Box<dyn Policy>> {
        Box::new(move |spec, seed, device| run::player(build(spec, seed, device)?, &file))
    }
    let (kind, defaults) = (file.own().map_or("dqn".into(), |own| own.kind.clone()), Defaults::default());
    Ok(match kind.as_str() {
        "dqn" => loading(file, dqn(settings, defaults)?),
        <AveragedQ>::KIND => loading(file, averaged_q(settings, defaults)?),
        <SoftQ>::KIND => loading(file, soft_q(settings, defaults, SoftQConfig::default())?),
        <SoftActorCritic>::KIND => loading(file, soft_actor_critic(settings, defaults)?),
        <Options>::KIND => loading(file, options(settings, defaults.model, OptionsConfig::default())?),
        <ActorCritic>::KIND => loading(file, actor_critic(settings, defaults.model)?),
        _ => return Err(file.refusal(format!("it holds a `{kind}` agent, which this program cannot build"))),
    })
}
