//! Weights on disk: ours, rlpyt's, and any other PyTorch state dict.

mod recognition;
mod tensors;
mod weights;

use std::path::{Path, PathBuf};

pub use recognition::{Clues, Recognition};
use rlburn_core::{EnvSpec, Error, Result};
pub use weights::{EnvDescription, Weights};

use crate::{ConvStack, Entry, Network, StateDict};

/// Where rlpyt's runners, and those who save its parts by hand, put the network that matters. The first that is there
/// wins.
const ROOTS: [&str; 7] = [
    "agent_state_dict.model.",
    "agent_state_dict.",
    "algo_state_dict.encoder.",
    "algo_state_dict.",
    "encoder.",
    "state_dict.",
    "model_state_dict.",
];

/// Every tensor of a safetensors or PyTorch file, whoever wrote it. Nothing in a pickle is ever executed.
#[derive(Clone, Debug)]
pub struct WeightsFile {
    path: PathBuf,
    /// Keys are the names of the dictionaries that lead to a tensor, joined by dots.
    tensors: StateDict,
    /// Without its tensors.
    own: Option<Weights>,
}

impl WeightsFile {
    /// Reads the whole file. A file that is cut, or of another kind, is refused.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let refuse = |problem| Error::Invalid(format!("{}: {problem}", path.display()));
        let (tensors, metadata) = tensors::read(path).map_err(refuse)?;
        Ok(Self { path: path.into(), tensors, own: Weights::from_metadata(&metadata).map_err(refuse)? })
    }

    /// Where it was read from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// If rlburn wrote it, the settings that it takes to play it. The tensors are left out.
    pub fn own(&self) -> Option<&Weights> {
        self.own.as_ref()
    }

    /// If rlburn wrote it, refuses another `kind` of agent, or an environment that it does not
    /// [fit](Weights::check_fits).
    pub fn check_fits(&self, kind: &str, spec: &EnvSpec) -> Result<()> {
        let (own_kind, fits) = self.own().map_or(("dqn", Ok(())), |own| (&own.kind, own.check_fits(spec)));
        if own_kind != kind {
            return Err(self.refusal(format!("it holds an agent of the kind `{own_kind}`, and this one is `{kind}`")));
        }
        fits.map_err(|error| self.refusal(error))
    }

    /// Names the file in an error about it.
    pub fn refusal(&self, problem: impl std::fmt::Display) -> Error {
        Error::Invalid(format!("{}: {problem}", self.path.display()))
    }

    /// What the keys of its network start with.
    fn root(&self) -> String {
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

    /// Loads all of [`network`](Self::network) into `network`. After an error, nothing has changed.
    pub fn load_all(&self, network: &mut impl Network) -> Result<()> {
        network.import(&self.network()).map_err(|error| self.refusal(error))
    }

    /// Loads the convolutions of [`network`](Self::network) into each stack of `network` or, given a `prefix` such as
    /// `q_net.features_extractor.cnn`, those whose keys start with that. After an error, nothing has changed.
    pub fn load_conv(&self, prefix: Option<&str>, network: &mut impl Network) -> Result<()> {
        let mut changed = network.clone();
        let stacks = changed.convolutions_mut();
        if stacks.is_empty() {
            return Err(Error::Invalid("this network sees no images, so it has no convolutions".into()));
        }
        stacks.into_iter().try_for_each(|conv| self.load_stack(prefix, conv)).map(|()| *network = changed)
    }

    fn load_stack(&self, prefix: Option<&str>, conv: &mut ConvStack) -> Result<()> {
        // An agent of several networks has a stack in each. Its first is taken.
        let stacks = self
            .tensors
            .entries
            .iter()
            .filter_map(|entry| entry.key.strip_suffix("0.weight").filter(|_| entry.shape.len() == 4));
        let usual = self.own().and(stacks.min()).map_or(format!("{}conv.", self.root()), String::from);
        let prefix = prefix.map_or(usual, |prefix| match prefix.trim_matches('.') {
            "" => String::new(),
            prefix => format!("{prefix}."),
        });
        let (layers, present) = (self.conv_layers(&prefix)?, conv.export());
        let rename = |(index, layer): (usize, &String)| {
            ["weight", "bias", "norm.weight", "norm.bias"].map(|part| {
                let key = conv.key(&format!("conv.{index}.{part}"));
                // Normalisation that the file lacks stays as it is.
                let entry = self
                    .tensors
                    .get(&format!("{layer}{part}"))
                    .or(present.get(&key).filter(|_| part.starts_with("norm")))?;
                Some(Entry { key, ..entry.clone() })
            })
        };
        let tensors = StateDict { entries: layers.iter().enumerate().flat_map(rename).flatten().collect() };
        conv.import(&tensors).map_err(|error| {
            let sizes = |axis: usize| {
                let filters = tensors.entries.iter().filter(|entry| entry.shape.len() == 4);
                filters.map(|entry| entry.shape[axis]).collect::<Vec<_>>()
            };
            let (channels, kernel_sizes) = (sizes(0), sizes(3));
            let advice =
                format!("they have `model.channels = {channels:?}` and `model.kernel_sizes = {kernel_sizes:?}`");
            self.refusal(format!("{error}. Its convolutions start at `{}weight`; {advice}", layers[0]))
        })
    }

    /// What the keys of each convolution under `prefix` start with, in the order of their numbers.
    fn conv_layers(&self, prefix: &str) -> Result<Vec<String>> {
        let filters = self.tensors.entries.iter().filter(|entry| entry.shape.len() == 4);
        let layers = filters.filter_map(|entry| entry.key.strip_suffix("weight"));
        let stack_of =
            |layer: &str| layer.trim_end_matches('.').trim_end_matches(|c: char| c.is_ascii_digit()).to_string();
        let (mut found, mut stacks): (Vec<&str>, Vec<String>) = Default::default();
        for layer in layers {
            // In `conv1`, `conv2`, … no dot follows the prefix.
            found.extend((layer.starts_with(prefix) || stack_of(layer) + "." == prefix).then_some(layer));
            stacks.extend(Some(stack_of(layer)).filter(|stack| !stacks.contains(stack)));
        }
        if found.is_empty() || found.iter().any(|layer| stack_of(layer) != stack_of(found[0])) {
            let names: Vec<String> = stacks.iter().map(|stack| format!("`{}`", stack.trim_end_matches('.'))).collect();
            return Err(self.refusal(match (found.is_empty(), names.join(", ")) {
                (_, names) if names.is_empty() => "it has no convolutions".into(),
                (true, names) => {
                    format!("it has no convolutions under `{prefix}`; as the key prefix, name one of {names}")
                }
                (false, names) => {
                    format!("it has several stacks of convolutions; as the key prefix, name one of {names}")
                }
            }));
        }
        let number = |layer: &str| layer[stack_of(layer).len()..].trim_end_matches('.').parse::<usize>().unwrap_or(0);
        found.sort_by_key(|layer| number(layer));
        if found.get(1).is_some_and(|second| number(second) == 3) {
            let problem = format!("`{}weight` shows a network with max-pooling (`use_maxpool`)", found[1]);
            return Err(self.refusal(format!("{problem}, which is not supported")));
        }
        Ok(found.into_iter().map(String::from).collect())
    }
}
