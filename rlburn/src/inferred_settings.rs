//! The settings that a file of weights records or, if another program wrote it, that its keys and shapes imply.

use std::path::{Path, PathBuf};

use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{EnvSpec, Error, Result, Space};
use rlburn_models::{Hints, ModelConfig, Recognition, WeightsFile};
use rlburn_runners::RunFolder;
use serde_json::Value;

use crate::environment::{self, Environments};
use crate::settings::Settings;
use crate::{sb3, torsos};

/// The file of weights that `path` is or, if it is a run's folder, that run's latest.
pub fn weights_path(path: &Path) -> PathBuf {
    if path.is_dir() { RunFolder::weights_path(path) } else { path.into() }
}

/// Reads a file of weights, an archive of Stable-Baselines3's, or the latest weights of a run's folder. Gives a warning
/// too, if its results may be wrong.
pub fn read_weights(path: &Path) -> Result<(WeightsFile, Option<String>)> {
    // As in Stable-Baselines3, `.zip` may be left out. The RL Zoo has a folder of that name too.
    let archive = if weights_path(path).exists() { path.into() } else { path.with_added_extension("zip") };
    if let Some(converted) = sb3::read(&archive)? {
        return Ok(converted);
    }
    let file = WeightsFile::read(weights_path(path)).map_err(|error| sb3::spoilt_archive(path).unwrap_or(error))?;
    let warning = file.warning().map(|warning| format!("warning: {warning}"));
    Ok((file, warning))
}

/// Settings that weights load under any value of, and are wrong under all but one.
const UNCHECKABLE: [&str; 5] =
    ["env.preprocessing", "model.strides", "model.paddings", "model.activation", "model.pixel_divisor"];

/// The setting that gives the height and width of a foreign network's frames, where no environment does.
const FRAME: &str = "env.frame";
/// The largest height or width that it may give.
const MAX_SIDE: usize = 4096;

/// A file's network, and what that is shown.
pub(crate) struct InferredSettings {
    pub(crate) model: Table,
    /// The settings of the environment that the weights depend on, or all that were recorded.
    pub(crate) env: Table,
    /// The recorded settings of the agent, and of a registered torso.
    agent: Table,
    torso: Table,
    /// An encoder has as many actions as outputs.
    pub(crate) spec: EnvSpec,
    pub(crate) is_encoder: bool,
    /// What the file does not show and the user did not give, as settings.
    assumed: Vec<&'static str>,
    /// The height and width of the frames, if no environment shows them and the file does not either.
    free_frame: Option<[usize; 2]>,
    /// What to tell the user about how the network was found.
    pub(crate) notes: Vec<String>,
    /// Whether the file is ours, so that none of this is a guess.
    is_recorded: bool,
}

impl InferredSettings {
    /// `frame` is the height and width of the observations, if some are at hand.
    pub(crate) fn from_file(
        file: &WeightsFile,
        envs: &Environments,
        settings: &Settings,
        frame: Option<[usize; 2]>,
    ) -> Result<Self> {
        let Some(own) = file.own() else { return Self::recognise(file, envs, settings, frame) };

        // A file leaves these out where they are the default.
        let mut model = to_table(&ModelConfig::default());
        model.retain(|key, _| ["activation", "pixel_divisor"].contains(&key.as_str()));
        model.insert("torso".into(), torsos::STANDARD.into());
        model.extend(own.model.clone());
        let torso = model.remove("torso_settings").and_then(|table| table.as_object().cloned()).unwrap_or_default();
        let mut agent = own.agent.clone();
        agent.entry("normalize_observations").or_insert(false.into());
        let spec = own.env.spec();
        let mut env = own.env.settings.clone();
        let mut assumed = Vec::new();
        if file.conversion().is_some() {
            assumed = assume_frames(&spec.observation, false, settings, &mut env)?;
            assumed.retain(|name| !settings.without_preset().has(name));
        }
        Ok(Self {
            model,
            env,
            agent,
            torso,
            spec,
            is_encoder: false,
            assumed,
            free_frame: None,
            notes: file.conversion().unwrap_or_default().into(),
            is_recorded: file.conversion().is_none(),
        })
    }

    fn recognise(
        file: &WeightsFile,
        envs: &Environments,
        settings: &Settings,
        frame: Option<[usize; 2]>,
    ) -> Result<Self> {
        let given = settings.without_preset();
        let mut hints = hints(envs, settings)?;
        let is_frame_of_observations = hints.frame.is_none() && frame.is_some();
        hints.frame = hints.frame.or(frame);
        let Recognition { model, observation, actions, is_ul, is_encoder, mut assumed, mut notes, .. } =
            file.recognise(&hints)?;

        let mut env = Table::new();
        let frame = frame_of(&observation);
        assumed.extend(assume_frames(&observation, is_ul, settings, &mut env)?);
        if let Some(frame) = frame.filter(|_| is_frame_of_observations) {
            notes.extend(warn_of_unusual_frame(file, hints, frame));
        }
        assumed.retain(|name| !given.has(name));
        Ok(Self {
            model: to_table(&model),
            env,
            agent: Table::new(),
            torso: Table::new(),
            spec: EnvSpec::new("the file", observation, Space::Discrete { count: actions }),
            is_encoder,
            assumed,
            free_frame: frame.filter(|_| !settings.has("env.id")),
            notes,
            is_recorded: false,
        })
    }

    /// Gives those of its settings that are `wanted`, unless the user has given them. Gives what to tell the user.
    pub(crate) fn suggest(
        &self,
        file: &WeightsFile,
        settings: &mut Settings,
        wanted: impl Fn(&str, &Value) -> bool,
    ) -> Result<Vec<String>> {
        let origin = file.path().display().to_string();
        let mut notes = self.notes.clone();
        let mut assumptions = Vec::new();
        if let Some([height, width]) = self.free_frame {
            assumptions.extend((!settings.has(FRAME)).then(|| format!("{FRAME} = [{height},{width}]")));
            settings.take_one("env", "frame", [height, width])?;
        }
        for (table, values) in
            [("env", &self.env), ("model", &self.model), ("torso", &self.torso), ("agent", &self.agent)]
        {
            let named = values.iter().map(|(key, value)| (format!("{table}.{key}"), value));
            for (name, value) in named.filter(|(name, value)| wanted(name, value)) {
                settings.suggest(&name, value, &origin);
                assumptions.extend(self.assumed.contains(&name.as_str()).then(|| self.describe(&name, value)));
                if self.is_recorded && UNCHECKABLE.contains(&name.as_str()) && !is_same(settings.peek(&name)?, value) {
                    notes.push(format!("warning: {origin} was trained with {name} = {value}, but another was given"));
                }
            }
        }
        if !assumptions.is_empty() {
            let assumptions = assumptions.join(", ");
            notes
                .push(format!("{origin} does not show these, so they are assumed (--set changes them): {assumptions}"));
        }
        Ok(notes)
    }

    fn describe(&self, name: &str, value: &Value) -> String {
        match frame_of(&self.spec.observation).filter(|_| name == "env.preprocessing") {
            Some([height, width]) => format!("{name} = {value} (frames of {height}×{width})"),
            None => format!("{name} = {value}"),
        }
    }

    /// Refuses an encoder, where Q-values are needed.
    pub(crate) fn check_plays(&self, file: &WeightsFile) -> Result<()> {
        let problem = "it holds an encoder, which values no actions: train a head for it with `train --load-conv`";
        if self.is_encoder { Err(file.refusal(problem)) } else { Ok(()) }
    }
}

/// If a game is to be played, adds to `env` the settings that give a foreign network its `observation`. Gives those
/// that are a guess, and that the user has not given.
fn assume_frames(observation: &Space, is_ul: bool, settings: &Settings, env: &mut Table) -> Result<Vec<&'static str>> {
    let (Space::Image { frames, channels, height, .. }, true) = (observation, environment::is_game(settings)?) else {
        return Ok(Vec::new());
    };
    let preprocessing = match (height, is_ul) {
        (104, _) => "rlpyt",
        (_, true) => "rlpyt-ul",
        (_, false) => "gymnasium",
    };
    env.insert("preprocessing".into(), preprocessing.into());
    env.insert("frame_stack".into(), (frames * channels).into());
    env.insert("frame_skip".into(), 4.into());
    Ok(vec!["env.preprocessing", "env.frame_skip"])
}

/// What the user's settings and their environment say about a foreign network.
fn hints(envs: &Environments, settings: &Settings) -> Result<Hints> {
    let given = settings.without_preset();
    let mut hints = Hints::default();
    hints.strides = given.peek("model.strides")?;
    hints.paddings = given.peek("model.paddings")?;
    hints.atoms = given.peek("model.atoms")?;
    hints.frame = given.peek(FRAME)?;
    hints.frame.into_iter().flatten().try_for_each(|side| within(FRAME, side, 1..=MAX_SIDE))?;
    if !settings.has("env.id") {
        return Ok(hints);
    }
    if hints.frame.is_some() {
        return Err(Error::setting(FRAME, "is for `predict` and `ope`: a game's frames follow `env.preprocessing`"));
    }
    let spec = envs.take(&mut settings.clone())?.spec;
    if let Space::Discrete { count } = spec.action {
        hints.actions = Some(count);
    }
    // A game's frames are left to the file, unless the user has chosen them.
    if given.has("env.preprocessing") || !environment::is_game(settings)? {
        hints.frame = frame_of(&spec.observation);
    }
    Ok(hints)
}

fn frame_of(observation: &Space) -> Option<[usize; 2]> {
    match *observation {
        Space::Image { height, width, .. } => Some([height, width]),
        _ => None,
    }
}

/// Frames of several sizes give a network as many features. If a usual size is among them, that is the likelier one.
fn warn_of_unusual_frame(file: &WeightsFile, mut hints: Hints, [height, width]: [usize; 2]) -> Option<String> {
    hints.frame = None;
    let usual = frame_of(&file.recognise(&hints).ok()?.observation).filter(|usual| *usual != [height, width])?;
    let cause = if usual == [width, height] { ", so their height and width may be swapped" } else { "" };
    Some(format!(
        "warning: {} fits the usual frames of {}×{}, but the observations are {height}×{width}{cause}",
        file.path().display(),
        usual[0],
        usual[1],
    ))
}

/// Whether a setting has the `recorded` value. A whole number may be written with a point or without.
fn is_same(setting: Option<Value>, recorded: &Value) -> bool {
    setting.is_some_and(|value| value == *recorded || value.is_number() && value.as_f64() == recorded.as_f64())
}
