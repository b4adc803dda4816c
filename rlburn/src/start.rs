//! Starting a run from saved weights: the `[load]` table.

use std::path::{self, PathBuf};

use rlburn_agents::{
    ActorCritic, Agent, AveragedQ, Networks, Options, RecurrentActorCritic, SacNetworks, SoftActorCritic, SoftQ,
    Td3Networks,
};
use rlburn_core::settings::to_table;
use rlburn_core::{Error, Result};
use rlburn_models::{ModelConfig, WeightsFile};

use crate::environment::{self, Environments};
use crate::inferred_settings::{InferredSettings, read_weights};
use crate::settings::Settings;

rlburn_core::settings! {
    /// Where a run's first weights come from.
    pub(crate) struct LoadConfig {
        /// A file or a run's folder whose convolutions are taken.
        conv: Option<PathBuf> = None,
        /// What the keys of those convolutions start with, if the file has several stacks of them.
        prefix: Option<String> = None,
        /// A file or a run's folder whose whole network is taken.
        all: Option<PathBuf> = None,
    }
}

/// What a network is shown.
const FRAMES: [&str; 2] = ["env.preprocessing", "env.frame_stack"];
/// How convolutions slide over it.
const GEOMETRY: [&str; 2] = ["model.strides", "model.paddings"];
/// What it computes beside its weights.
const FUNCTIONS: [&str; 2] = ["model.activation", "model.pixel_divisor"];
/// The rest of what makes a network the one that some weights are for.
const SHAPE: [&str; 16] = [
    "agent.normalize_observations",
    "agent.observation_clip",
    "model.conv_features",
    "model.critic_hidden_sizes",
    "model.torso",
    "model.channels",
    "model.kernel_sizes",
    "model.hidden_sizes",
    "model.dueling",
    "model.atoms",
    "model.v_min",
    "model.v_max",
    "model.cosines",
    "model.fc_size",
    "model.lstm_size",
    "model.normalize_conv_out",
];
/// The keys of `[agent]` that say which networks there are, and what their outputs mean.
const AGENT_SHAPE: [&str; 8] =
    ["snapshots", "critics", "quantiles", "gumbel", "soft_clip", "options", "boltzmann_temperature", "shared_network"];
/// A file may turn these on. Turning one off would make a preset another algorithm, so that is a mismatch.
const METHODS: [&str; 6] = [
    "model.layer_norm",
    "model.categorical",
    "model.quantiles",
    "model.implicit_quantiles",
    "model.noisy",
    "model.recurrent",
];

/// Weights that have been read for a run to start from.
pub(crate) struct Start {
    file: WeightsFile,
    config: LoadConfig,
    /// What to tell the user.
    pub(crate) notes: Vec<String>,
}

impl Start {
    /// Reads the file that `[load]` names, if it names one, and fills in the settings that its weights need.
    pub(crate) fn read(envs: &Environments, settings: &mut Settings) -> Result<Option<Self>> {
        let config = settings.clone().take("load", LoadConfig::default())?;
        let (name, path) = match (&config.conv, &config.all) {
            (Some(_), Some(_)) => return Err(Error::setting("load.conv", "and `load.all` exclude each other")),
            (None, _) if config.prefix.is_some() => return Err(Error::setting("load.prefix", "needs `load.conv`")),
            (Some(path), None) => ("load.conv", path),
            (None, Some(path)) => ("load.all", path),
            (None, None) => return Ok(None),
        };
        let (file, damage) = read_weights(path)?;
        // So that the run's `config.toml` means the same in any working directory.
        settings.set(name, path::absolute(path).map_err(Error::file(path))?.to_string_lossy().as_ref(), name);
        let was_centred = settings.peek("model.centre")? == Some(true);
        settings.set("model.centre", false, name);

        let (taken, assumptions) = match config.all {
            Some(_) => ("weights", suggest_for_all(&file, envs, settings)?),
            None => ("convolutions", suggest_for_conv(&file, envs, settings, config.prefix.as_deref())?),
        };
        let notes = damage
            .into_iter()
            .chain([format!("starting from the {taken} of {}", file.path().display())])
            .chain(assumptions);
        let notes =
            notes.chain(was_centred.then(|| "`model.centre` is off, since saved weights are for plain pixels".into()));
        Ok(Some(Self { notes: notes.collect(), file, config }))
    }

    pub(crate) fn load(&self, agent: &mut impl Agent) -> Result<()> {
        match self.config.all {
            Some(_) => agent.load_all(&self.file),
            None => agent.load_conv(&self.file, self.config.prefix.as_deref()),
        }
    }
}

/// Gives the settings of the file's whole network, and what to tell the user.
fn suggest_for_all(file: &WeightsFile, envs: &Environments, settings: &mut Settings) -> Result<Vec<String>> {
    let is_game = environment::is_game(settings)?;
    let inferred = InferredSettings::from_file(file, envs, settings, None)?;
    inferred.check_plays(file)?;
    let wanted = |name: &str, value: &serde_json::Value| {
        let is_in = |names: &[&str]| names.contains(&name);
        is_in(&FRAMES) && is_game
            || is_in(&GEOMETRY)
            || is_in(&FUNCTIONS)
            || is_in(&SHAPE)
            || name.starts_with("torso.")
            || is_in(&METHODS) && (*value == true || value.as_u64() > Some(0))
    };
    let mut notes = inferred.suggest(file, settings, wanted)?;
    let Some(own) = file.own().filter(|own| own.kind != "dqn") else { return Ok(notes) };
    let given = settings.without_preset();
    for (key, value) in own.agent.iter().filter(|(key, _)| AGENT_SHAPE.contains(&key.as_str())) {
        if !given.has(&format!("agent.{key}")) {
            settings.offer(&format!("agent.{key}={value}"))?;
        }
    }
    notes.extend(describe_networks(&own.kind).map(String::from));
    Ok(notes)
}

/// Which networks of this `kind` of agent a file holds, and what becomes of the others.
fn describe_networks(kind: &str) -> Option<&'static str> {
    Some(match kind {
        <ActorCritic>::KIND | RecurrentActorCritic::KIND => "they are those of both the actor and the critic",
        <SacNetworks>::KIND => {
            "they are those of the actor, the critics and the temperature; the targets start as copies"
        }
        <Td3Networks>::KIND => "they are those of the actor and the critics; the targets start as copies",
        <AveragedQ>::KIND => "they are the snapshots; the online network starts as a copy of the newest",
        <Options>::KIND => "they are those of the critic and of the options; the target starts as a copy of the critic",
        <SoftActorCritic>::KIND => "they are only the actor's; the critics and the temperature start afresh",
        <SoftQ>::KIND => {
            "they are those of the critics and the temperature; the targets start as copies of the critics"
        }
        _ => return None,
    })
}

/// Gives the settings that the file's convolutions were trained with, and what to tell the user.
fn suggest_for_conv(
    file: &WeightsFile,
    envs: &Environments,
    settings: &mut Settings,
    prefix: Option<&str>,
) -> Result<Vec<String>> {
    let model = settings.clone().take("model", ModelConfig::default())?;
    let mut notes = Vec::new();
    if let (None, Ok(layers)) = (file.own(), file.convolutions(prefix)) {
        let keys: Vec<String> = layers.iter().map(|layer| format!("`{layer}weight`")).collect();
        notes.push(format!("they are {}", keys.join(" → ")));
    }
    // Only the rest of a file's network shows the frames and the geometry.
    let may_show_frames = prefix.is_none() && environment::is_game(settings)?;
    let depth =
        |inferred: &InferredSettings| inferred.model.get("strides").and_then(|list| list.as_array()).map(Vec::len);
    let mut assumed = [GEOMETRY, FUNCTIONS].concat();
    match InferredSettings::from_file(file, envs, settings, None) {
        Ok(mut inferred) if may_show_frames && depth(&inferred) == Some(model.channels.len()) => {
            inferred.notes.clear();
            let wanted = [FRAMES, GEOMETRY, FUNCTIONS].concat();
            notes.extend(inferred.suggest(file, settings, |name, _| wanted.contains(&name))?);
            return Ok(notes);
        }
        Ok(inferred) if file.own().is_some() => {
            notes.extend(inferred.suggest(file, settings, |name, _| FUNCTIONS.contains(&name))?);
            assumed = GEOMETRY.into();
        }
        _ => {}
    }
    let values = to_table(&model);
    let describe = |name: &str| format!("{name} = {}", values[name.trim_start_matches("model.")]);
    let assumed = assumed.into_iter().map(describe).collect::<Vec<_>>().join(", ");
    let frames = envs.take(&mut settings.clone())?.spec.observation;
    notes.push(format!(
        "they are assumed to have been trained as this run is (--set changes that): on {frames}, with {assumed}"
    ));
    Ok(notes)
}
