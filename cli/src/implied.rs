//! The settings that a file of weights records or, if another program wrote it, that its keys and shapes imply.

use std::path::Path;

use rlburn_core::settings::{Table, to_table};
use rlburn_core::{EnvSpec, Error, Result, Space};
use rlburn_models::{Clues, Recognition, WeightsFile};
use rlburn_runners::RunFolder;

use crate::arguments::ChosenWeights;
use crate::environment::{self, Environment};
use crate::settings::Settings;

/// Reads a file of weights, or the latest weights of a run's folder.
pub(crate) fn read_weights(path: &Path) -> Result<WeightsFile> {
    WeightsFile::read(if path.is_dir() { RunFolder::weights_path(path) } else { path.into() })
}

pub(crate) fn read_chosen_weights(ChosenWeights { path, best }: &ChosenWeights) -> Result<WeightsFile> {
    match best {
        true if path.is_dir() => read_weights(&RunFolder::best_weights_path(path)),
        true => Err(Error::Invalid("--best needs a run's folder".into())),
        false => read_weights(path),
    }
}

/// Settings that weights load under any value of, and are wrong under all but one.
const UNCHECKABLE: [&str; 3] = ["env.preprocessing", "model.strides", "model.paddings"];

/// A file's network, and what that is shown.
pub(crate) struct Implied {
    pub(crate) model: Table,
    /// The settings of the environment that the weights depend on, or all that were recorded.
    pub(crate) env: Table,
    /// Those that were recorded.
    agent: Table,
    /// An encoder has as many actions as outputs.
    pub(crate) spec: EnvSpec,
    pub(crate) is_encoder: bool,
    /// What the file does not show and the user did not give, as settings.
    assumed: Vec<&'static str>,
    /// Whether the file is ours, so that none of this is a guess.
    is_recorded: bool,
}

impl Implied {
    /// `frame` is the height and width of the observations, if some are at hand.
    pub(crate) fn by(file: &WeightsFile, settings: &Settings, frame: Option<[usize; 2]>) -> Result<Self> {
        let Some(own) = file.own() else { return Self::recognise(file, settings, frame) };
        let mut spec = EnvSpec::new(&own.env.id, own.env.observation(), own.env.action());
        spec.action_names.clone_from(&own.env.action_names);
        Ok(Self {
            model: own.model.clone(),
            env: own.env.settings.clone(),
            agent: own.agent.clone(),
            spec,
            is_encoder: false,
            assumed: vec![],
            is_recorded: true,
        })
    }

    fn recognise(file: &WeightsFile, settings: &Settings, frame: Option<[usize; 2]>) -> Result<Self> {
        let (given, mut clues) = (settings.without_preset(), Clues::default());
        (clues.strides, clues.paddings) = (given.peek("model.strides")?, given.peek("model.paddings")?);
        (clues.atoms, clues.frame) = (given.peek("model.atoms")?, frame);
        if settings.has("env.id") {
            let spec = Environment::take(&mut settings.clone())?.spec;
            if let Space::Discrete { count } = spec.action {
                clues.actions = Some(count);
            }
            if let (Space::Image { height, width, .. }, true) = (spec.observation, given.has("env.preprocessing")) {
                clues.frame = Some([height, width]);
            }
        }
        let Recognition { model, observation, actions, is_ul, is_encoder, .. } = file.recognise(&clues)?;

        let (mut env, mut assumed) = (Table::new(), Vec::new());
        if let Space::Image { frames, height, .. } = observation {
            assumed.extend(["model.strides", "model.paddings"]);
            if environment::is_game(settings)? {
                let preprocessing = match (height, is_ul) {
                    (104, _) => "rlpyt",
                    (_, true) => "rlpyt-ul",
                    (_, false) => "gymnasium",
                };
                env.extend([("preprocessing".into(), preprocessing.into()), ("frame_stack".into(), frames.into())]);
                assumed.push("env.preprocessing");
            }
        }
        if model.categorical {
            assumed.extend(["model.atoms", "model.v_min", "model.v_max"]);
        }
        assumed.retain(|name| !given.has(name));
        Ok(Self {
            model: to_table(&model),
            env,
            agent: Table::new(),
            spec: EnvSpec::new("the file", observation, Space::Discrete { count: actions }),
            is_encoder,
            assumed,
            is_recorded: false,
        })
    }

    /// Gives those of its settings that are `wanted`, unless the user has given them. Gives what to tell the user.
    pub(crate) fn suggest(
        &self,
        file: &WeightsFile,
        settings: &mut Settings,
        wanted: impl Fn(&str, &serde_json::Value) -> bool,
    ) -> Result<Vec<String>> {
        let (origin, mut assumptions, mut notes) = (file.path().display().to_string(), Vec::new(), Vec::new());
        for (table, values) in [("env", &self.env), ("model", &self.model), ("agent", &self.agent)] {
            let named = values.iter().map(|(key, value)| (format!("{table}.{key}"), value));
            for (name, value) in named.filter(|(name, value)| wanted(name, value)) {
                settings.suggest(&name, value, &origin);
                assumptions.extend(self.assumed.contains(&name.as_str()).then(|| format!("{name} = {value}")));
                if self.is_recorded
                    && UNCHECKABLE.contains(&name.as_str())
                    && settings.peek(&name)?.as_ref() != Some(value)
                {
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

    /// Refuses an encoder, where Q-values are needed.
    pub(crate) fn check_plays(&self, file: &WeightsFile) -> Result<()> {
        let problem = "it holds an encoder, which values no actions: train a head for it with `train --load-conv`";
        if self.is_encoder { Err(file.refusal(problem)) } else { Ok(()) }
    }
}
