//! Starting a run from saved weights: the `[load]` table.

use std::path::{self, PathBuf};

use rlburn_agents::Agent;
use rlburn_core::{Error, Result, settings};
use rlburn_models::WeightsFile;

use crate::environment;
use crate::implied::{Implied, read_weights};
use crate::settings::Settings;

settings! {
    /// Where a run's first weights come from.
    pub(crate) struct LoadConfig {
        /// A file or a run's folder whose convolutions are taken.
        conv: Option<PathBuf> = None,
        /// What the keys of those convolutions start with, if the file is neither ours nor rlpyt's.
        prefix: Option<String> = None,
        /// A file or a run's folder whose whole network is taken.
        all: Option<PathBuf> = None,
    }
}

/// What a network is shown.
const FRAMES: [&str; 2] = ["env.preprocessing", "env.frame_stack"];
/// How convolutions slide over it.
const GEOMETRY: [&str; 2] = ["model.strides", "model.paddings"];
/// The rest of what makes a network the one that some weights are for.
const SHAPE: [&str; 10] = [
    "model.channels",
    "model.kernel_sizes",
    "model.hidden_sizes",
    "model.dueling",
    "model.atoms",
    "model.v_min",
    "model.v_max",
    "model.fc_size",
    "model.lstm_size",
    "model.normalize_conv_out",
];
/// The keys of `[agent]` that say which networks there are, and what their outputs mean.
const AGENT_SHAPE: [&str; 8] = [
    "snapshots",
    "critics",
    "gumbel",
    "soft_clip",
    "options",
    "boltzmann_temperature",
    "shared_network",
    "normalize_observations",
];
/// A file may turn these on. Turning one off would make a preset another algorithm, so that is a mismatch.
const METHODS: [&str; 4] = ["model.layer_norm", "model.categorical", "model.noisy", "model.recurrent"];

/// Weights that have been read for a run to start from.
pub(crate) struct Start {
    file: WeightsFile,
    config: LoadConfig,
    /// What to tell the user.
    pub(crate) notes: Vec<String>,
}

impl Start {
    /// Reads the file that `[load]` names, if it names one, and fills in the settings that its weights need.
    pub(crate) fn read(settings: &mut Settings) -> Result<Option<Self>> {
        let config = settings.clone().take("load", LoadConfig::default())?;
        let (name, path) = match (&config.conv, &config.all) {
            (Some(_), Some(_)) => return Err(Error::setting("load.conv", "and `load.all` exclude each other")),
            (None, _) if config.prefix.is_some() => return Err(Error::setting("load.prefix", "needs `load.conv`")),
            (Some(path), None) => ("load.conv", path),
            (None, Some(path)) => ("load.all", path),
            (None, None) => return Ok(None),
        };
        let file = read_weights(path)?;
        // So that the run's `config.toml` means the same in any working directory.
        settings.set(name, path::absolute(path).map_err(Error::file(path))?.to_string_lossy().as_ref(), name);
        let was_centred = settings.peek("model.centre")? == Some(true);
        settings.set("model.centre", false, name);

        let is_game = environment::is_game(settings)?;
        let (taken, assumptions) = if config.all.is_some() {
            let implied = Implied::by(&file, settings, None)?;
            implied.check_plays(&file)?;
            let wanted = |name: &str, value: &serde_json::Value| {
                let is_in = |names: &[&str]| names.contains(&name);
                is_in(&FRAMES) && is_game || is_in(&GEOMETRY) || is_in(&SHAPE) || is_in(&METHODS) && *value == true
            };
            let mut notes = implied.suggest(&file, settings, wanted)?;
            if let Some(own) = file.own().filter(|own| own.kind != "dqn") {
                let (given, shape) = (
                    settings.without_preset(),
                    own.agent.iter().filter(|(key, _)| AGENT_SHAPE.contains(&key.as_str())),
                );
                for (name, value) in
                    shape.map(|(key, value)| (format!("agent.{key}"), value)).filter(|(name, _)| !given.has(name))
                {
                    settings.offer(&format!("{name}={value}"))?;
                }
                notes.push(
                    "they are those that acting needs; any other network, such as SAC-V's critics, starts afresh"
                        .into(),
                );
            }
            ("weights", notes)
        } else {
            ("convolutions", suggest_for_conv(&file, settings, config.prefix.is_none() && is_game)?)
        };
        let notes = [format!("starting from the {taken} of {}", file.path().display())].into_iter().chain(assumptions);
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

/// Only the rest of a file's network shows the frames and the geometry that its convolutions were trained with.
fn suggest_for_conv(file: &WeightsFile, settings: &mut Settings, may_be_known: bool) -> Result<Vec<String>> {
    let layers = settings.clone().take("model", rlburn_models::ModelConfig::default())?.channels.len();
    let is_as_deep =
        |implied: &Implied| implied.model.get("strides").and_then(|list| list.as_array()).map(Vec::len) == Some(layers);
    Ok(match Implied::by(file, settings, None).ok().filter(|implied| may_be_known && is_as_deep(implied)) {
        Some(implied) => {
            implied.suggest(file, settings, |name, _| FRAMES.contains(&name) || GEOMETRY.contains(&name))?
        }
        None => vec!["they are assumed to have been trained with this run's frames, strides and paddings".into()],
    })
}
