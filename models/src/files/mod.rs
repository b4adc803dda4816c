//! Weights on disk: ours, rlpyt's, and any other PyTorch state dict.

mod convolutions;
mod metadata;
mod recognition;
mod selection;
mod sequential;
mod spaces;
mod tensors;
mod weights;
mod writing;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use metadata::Recorded;
pub use recognition::{Hints, Recognition};
use rlburn_core::{EnvSpec, Error, Result};
use selection::{ROOTS, Selection};
use tensors::Contents;
pub use weights::{EnvDescription, Weights};

use crate::{Network, StateDict};

/// The most keys that one message names.
const MAX_NAMES: usize = 12;

/// Every tensor of a safetensors or PyTorch file, whoever wrote it. Nothing in a pickle is ever executed.
#[derive(Clone, Debug)]
pub struct WeightsFile {
    path: PathBuf,
    /// Keys are the names of the dictionaries that lead to a tensor, joined by dots.
    tensors: StateDict,
    /// The keys of the tensors that are not of floats.
    other_keys: Vec<String>,
    /// What the metadata says, if rlburn wrote the file.
    recorded: Option<Recorded>,
    /// What to tell the user, if its contents were converted from another program's.
    conversion: Option<Vec<String>>,
}

impl WeightsFile {
    /// Reads the whole file. A file that is cut, or of another kind, is refused. One that does not match its checksum
    /// is read, since it may be all that is left of a run: see [`warning`](Self::warning).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let refuse = |problem| Error::Invalid(format!("{}: {problem}", path.display()));
        let Contents { tensors, other_keys, metadata } = tensors::read(path).map_err(refuse)?;
        let recorded = metadata::read(&metadata, &tensors).map_err(refuse)?;
        Ok(Self { path: path.into(), tensors, other_keys, recorded, conversion: None })
    }

    /// The `weights` that another program's file at `path` was converted to, with `notes` for the user. They name no
    /// environment, and fit any that has their spaces.
    #[doc(hidden)]
    pub fn converted(path: &Path, mut weights: Weights, notes: Vec<String>) -> Self {
        let tensors = std::mem::take(&mut weights.tensors);
        let recorded = Some(Recorded { weights, has_checksum: true, is_damaged: false });
        Self { path: path.into(), tensors, other_keys: Vec::new(), recorded, conversion: Some(notes) }
    }

    /// Those notes, if it was [converted](Self::converted).
    #[doc(hidden)]
    pub fn conversion(&self) -> Option<&[String]> {
        self.conversion.as_deref()
    }

    /// Where it was read from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What to tell the user, if the file has a checksum and does not match it.
    pub fn warning(&self) -> Option<String> {
        let problem = "does not match its checksum: it is damaged or was edited, so its results may be wrong";
        self.recorded.as_ref()?.is_damaged.then(|| format!("{} {problem}", self.path.display()))
    }

    /// If rlburn wrote it, the settings that it takes to play it. The tensors are left out.
    pub fn own(&self) -> Option<&Weights> {
        self.recorded.as_ref().map(|recorded| &recorded.weights)
    }

    /// If rlburn wrote it, refuses another `kind` of agent, or an environment that it does not
    /// [fit](Weights::check_fits).
    pub fn check_fits(&self, kind: &str, spec: &EnvSpec) -> Result<()> {
        // Converted weights do not say what their actions mean.
        let mut spec = spec.clone();
        spec.action_names.retain(|_| self.conversion.is_none());
        let (own_kind, fits) = self.own().map_or(("dqn", Ok(())), |own| (&own.kind, own.check_fits(&spec)));
        if own_kind != kind {
            return Err(self.refusal(format!("it holds an agent of the kind `{own_kind}`, and this one is `{kind}`")));
        }
        fits.map_err(|error| self.refusal(error))
    }

    /// Names the file in an error about it.
    pub fn refusal(&self, problem: impl std::fmt::Display) -> Error {
        Error::Invalid(format!("{}: {problem}", self.path.display()))
    }

    /// What the keys of its network start with, if they are where rlburn or rlpyt puts them.
    fn root(&self) -> String {
        if self.own().is_some() {
            return String::new();
        }
        let has = |prefix: &str| self.tensors.entries.iter().any(|entry| entry.key.starts_with(prefix));
        // The layers of a bare MLP are `model.0` and so on.
        let of_agent = (has("model.") && !has("model.0.")).then_some("model.");
        let root = ROOTS.into_iter().find(|root| has(root)).or(of_agent).unwrap_or_default();
        // Training on several GPUs wraps the network once more.
        format!("{root}{}", if has(&format!("{root}module.")) { "module." } else { "" })
    }

    /// The tensors of the online network of an agent, or of an encoder, under that network's own keys.
    pub fn network(&self) -> StateDict {
        self.tensors.under(&self.root())
    }

    /// The tensors of [`network`](Self::network) whose keys start with `prefix`, as `module` imports them today.
    #[doc(hidden)]
    pub fn tensors_for(&self, prefix: &str, module: &impl Network) -> StateDict {
        let tensors = self.tensors.under(&(self.root() + prefix));
        if self.recorded.as_ref().is_some_and(|own| !own.has_checksum) { tensors.upgraded(module) } else { tensors }
    }

    /// The file without those of [`network`](Self::network)'s tensors whose keys start with `prefix`.
    #[doc(hidden)]
    #[must_use]
    pub fn without(mut self, prefix: &str) -> Self {
        let prefix = self.root() + prefix;
        self.tensors.entries.retain(|entry| !entry.key.starts_with(&prefix));
        self
    }

    /// The one Q-network or encoder among its tensors.
    fn select(&self) -> Result<Selection> {
        match self.other_keys.iter().find(|key| selection::is_parameter(key)) {
            Some(key) => {
                Err(self.refusal(format!("`{key}` is not of 16, 32 or 64-bit floats, which is not supported")))
            }
            None => selection::select(&self.tensors).map_err(|problem| self.refusal(problem)),
        }
    }

    /// Loads a whole network into `network`: the one that [`recognise`](Self::recognise) finds or, for a network with
    /// keys of its own, all of [`network`](Self::network), whatever wraps it. After an error, nothing has changed.
    pub fn load_all(&self, network: &mut impl Network) -> Result<()> {
        if self.own().is_some() {
            return network.import(&self.tensors_for("", network)).map_err(|error| self.refusal(error));
        }
        let as_recognised = self.select().ok().map(|selection| network.import(&selection.tensors));
        if let Some(Ok(())) = as_recognised {
            return Ok(());
        }
        let as_saved = self.network();
        network
            .import(&as_saved)
            .or_else(|error| network.import(&selection::unwrap(&as_saved, &mut Vec::new()).map_err(|_| error)?))
            .or_else(|error| as_recognised.unwrap_or(Err(error)))
            .map_err(|error| self.refusal(error))
    }
}

/// The first few of some keys, each once and in backticks.
fn list<'a>(keys: impl IntoIterator<Item = &'a str>) -> String {
    let keys = BTreeSet::from_iter(keys);
    let names = keys.iter().take(MAX_NAMES).map(|key| format!("`{key}`"));
    names.chain((keys.len() > MAX_NAMES).then(|| "…".into())).collect::<Vec<_>>().join(", ")
}
