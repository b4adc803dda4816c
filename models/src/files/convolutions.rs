//! Loading only the convolutions of a file.

use rlburn_core::{Error, Result};

use super::selection::target_name;
use super::sequential::{describe_stray, split_number};
use super::{WeightsFile, list};
use crate::{ConvStack, Entry, Network, StateDict};

/// What the keys of all convolutions of a stack start with, given what those of one `layer` start with.
fn stack_of(layer: &str) -> &str {
    split_number(layer.trim_end_matches('.')).0
}

fn number_of(layer: &str) -> usize {
    split_number(layer.trim_end_matches('.')).1.unwrap_or(0)
}

/// In `conv1`, `conv2`, … no dot follows the prefix.
fn is_under(layer: &str, prefix: &str) -> bool {
    layer.starts_with(prefix) || prefix.strip_suffix('.') == Some(stack_of(layer))
}

impl WeightsFile {
    /// Loads the [`convolutions`](Self::convolutions) into each stack of `network`. After an error, nothing has
    /// changed.
    pub fn load_conv(&self, prefix: Option<&str>, network: &mut impl Network) -> Result<()> {
        let mut changed = network.clone();
        let stacks = changed.convolutions_mut();
        if stacks.is_empty() {
            let causes =
                "it sees no images, or has IMPALA's torso or one of its own, whose weights load only with the rest";
            return Err(Error::Invalid(format!("this network has no convolutions to load: {causes}")));
        }
        let layers = self.convolutions(prefix)?;
        stacks.into_iter().try_for_each(|conv| self.load_stack(&layers, conv)).map(|()| *network = changed)
    }

    /// What the keys of each convolution start with, in order: of those under a `prefix` such as
    /// `q_net.features_extractor.cnn` or, with none, of the file's online network.
    pub fn convolutions(&self, prefix: Option<&str>) -> Result<Vec<String>> {
        let filters = self.tensors.entries.iter().filter(|entry| entry.shape.len() == 4);
        let all: Vec<&str> = filters.filter_map(|entry| entry.key.strip_suffix("weight")).collect();
        let wanted = match prefix.map(|prefix| prefix.trim_matches('.')) {
            Some("") => String::new(),
            Some(prefix) => format!("{prefix}."),
            None => self.usual_stack(&all),
        };
        let mut layers: Vec<&str> = all.iter().copied().filter(|layer| is_under(layer, &wanted)).collect();
        if layers.is_empty() && prefix.is_none() {
            layers = self.online_layers(&all);
        }
        if layers.is_empty() || layers.iter().any(|layer| stack_of(layer) != stack_of(layers[0])) {
            let names = list(all.iter().map(|layer| stack_of(layer).trim_end_matches('.')));
            return Err(self.refusal(match (all.is_empty(), layers.is_empty()) {
                (true, _) => "it has no convolutions".into(),
                (_, true) => format!("it has no convolutions under `{wanted}`; as the key prefix, name one of {names}"),
                _ => format!("it has several stacks of convolutions; as the key prefix, name one of {names}"),
            }));
        }
        layers.sort_by_key(|layer| number_of(layer));
        self.check_plain(&layers)?;
        Ok(layers.into_iter().map(String::from).collect())
    }

    /// Where rlburn and rlpyt keep the convolutions. An agent of several networks has a stack in each: its first is
    /// taken.
    fn usual_stack(&self, layers: &[&str]) -> String {
        let first = layers.iter().filter_map(|layer| layer.strip_suffix("0.")).min();
        self.own().and(first).map_or(format!("{}conv.", self.root()), String::from)
    }

    /// The `layers` without those of target networks, and with a stack that has several names only once.
    fn online_layers<'a>(&self, layers: &[&'a str]) -> Vec<&'a str> {
        let online: Vec<&str> = layers.iter().copied().filter(|layer| target_name(layer).is_none()).collect();
        let Some(first) = online.first().map(|layer| stack_of(layer)) else { return layers.into() };
        let values = |layer: &str| self.tensors.get(&format!("{layer}weight")).map(|entry| &entry.values);
        let is_alias = |layer: &str| {
            let stack = stack_of(layer);
            stack != first && values(layer) == values(&format!("{first}{}", &layer[stack.len()..]))
        };
        online.into_iter().filter(|layer| !is_alias(layer)).collect()
    }

    /// Refuses convolutions that have normalisation or pooling between them.
    fn check_plain(&self, layers: &[&str]) -> Result<()> {
        fn parent(layer: &str) -> &str {
            layer.trim_end_matches('.').rsplit_once('.').map_or("", |(parent, _)| parent)
        }
        let weights = layers.iter().filter_map(|layer| self.tensors.get(&format!("{layer}weight")));
        let channels: Vec<usize> = weights.map(|weight| weight.shape[0]).collect();
        // A normalisation layer has a value for each channel or, as a `LayerNorm`, for each feature of each channel.
        let normalising = |name: &str| {
            self.tensors.entries.iter().find(|entry| {
                entry.key.strip_suffix(name).is_some_and(|layer| parent(layer) == parent(layers[0]))
                    && matches!(entry.shape[..], [len] | [len, _, _] if channels.contains(&len))
            })
        };
        if let Some(stray) = normalising("running_mean").or_else(|| normalising("weight")) {
            return Err(self.refusal(describe_stray(stray)));
        }
        match layers.get(1) {
            Some(second) if number_of(second) == 3 && number_of(layers[0]) == 0 => Err(self.pooling_refusal(second)),
            _ => Ok(()),
        }
    }

    /// Refuses a stack for the number of its `second` layer.
    pub(super) fn pooling_refusal(&self, second: &str) -> Error {
        self.refusal(format!(
            "`{second}weight` shows a network with max-pooling (`use_maxpool`), which is not supported"
        ))
    }

    fn load_stack(&self, layers: &[String], conv: &mut ConvStack) -> Result<()> {
        let present = conv.export();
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
            let advice =
                format!("they have `model.channels = {:?}` and `model.kernel_sizes = {:?}`", sizes(0), sizes(3));
            self.refusal(format!("{error}. Its convolutions start at `{}weight`; {advice}", layers[0]))
        })
    }
}
