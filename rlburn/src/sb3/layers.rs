//! From the modules of a policy to one network of ours.

use rlburn_models::{Entry, ModelConfig, StateDict};

use super::Problem;
use super::spaces::{Part, Spaces};

/// The convolutions of a `NatureCNN`.
const CONVOLUTIONS: usize = 3;

/// A `Linear`, whose weight is `[outputs, inputs]`, or a `Conv2d`.
#[derive(Clone, PartialEq)]
pub(super) struct Layer {
    pub(super) weight: Entry,
    pub(super) bias: Entry,
}

impl Layer {
    /// The module `name`, whose weight must have this many `axes`.
    fn find(tensors: &StateDict, name: &str, axes: usize) -> Result<Self, Problem> {
        let tensor =
            |part: &str| tensors.get(&format!("{name}.{part}")).cloned().ok_or(format!("it lacks `{name}.{part}`"));
        let layer = Self { weight: tensor("weight")?, bias: tensor("bias")? };
        let shape = &layer.weight.shape;
        let is_whole = shape.len() == axes && !shape.contains(&0) && layer.bias.shape == shape[..1];
        if is_whole { Ok(layer) } else { Err(format!("`{name}.weight` has the unexpected shape {shape:?}")) }
    }

    pub(super) fn linear(tensors: &StateDict, name: &str) -> Result<Self, Problem> {
        Self::find(tensors, name, 2)
    }

    /// The layers of the `Sequential` `name`, which has an activation after each. If there is no such module, none.
    pub(super) fn sequence(tensors: &StateDict, name: &str, axes: usize) -> Result<Vec<Self>, Problem> {
        let count = tensors.entries.iter().filter(|entry| entry.key.starts_with(&format!("{name}."))).count();
        (0..count).step_by(2).map(|index| Self::find(tensors, &format!("{name}.{index}"), axes)).collect()
    }

    pub(super) fn outputs(&self) -> usize {
        self.weight.shape[0]
    }

    pub(super) fn inputs(&self) -> usize {
        self.weight.shape[1]
    }

    /// One layer that gives its outputs, and then those of `other`.
    pub(super) fn beside(mut self, other: Self) -> Self {
        for (own, other) in [(&mut self.weight, other.weight), (&mut self.bias, other.bias)] {
            own.shape[0] += other.shape[0];
            own.values.extend(other.values);
        }
        self
    }

    /// Has its first inputs come in this `order`.
    fn reorder_inputs(&mut self, order: &[usize]) -> Result<(), Problem> {
        let inputs = self.inputs();
        if inputs < order.len() {
            return Err(format!("`{}` takes {inputs} inputs, but is given {} features", self.weight.key, order.len()));
        }
        for row in self.weight.values.chunks_mut(inputs) {
            let reordered = Vec::from_iter(order.iter().map(|&index| row[index]));
            row[..order.len()].copy_from_slice(&reordered);
        }
        Ok(())
    }

    fn named(self, name: &str) -> [Entry; 2] {
        [Entry { key: format!("{name}.weight"), ..self.weight }, Entry { key: format!("{name}.bias"), ..self.bias }]
    }
}

#[derive(Clone, PartialEq)]
struct NatureCnn {
    convolutions: Vec<Layer>,
    linear: Layer,
}

/// A features extractor of Stable-Baselines3's own: a `NatureCNN` for each image, in our order of the parts.
#[derive(Clone, PartialEq)]
pub(super) struct Extractor(Vec<NatureCnn>);

impl Extractor {
    /// The first of the modules of these `names` that has any tensors.
    pub(super) fn find(tensors: &StateDict, names: &[&str], spaces: &Spaces) -> Result<Self, Problem> {
        let keys_of = |name: &str| {
            let prefix = format!("{name}.");
            Vec::from_iter(tensors.entries.iter().map(|entry| &entry.key).filter(|key| key.starts_with(&prefix)))
        };
        let name = names.iter().find(|name| !keys_of(name).is_empty()).unwrap_or(&names[0]);
        let of_image = |part: &Part| -> Result<NatureCnn, Problem> {
            let name = part.key.as_ref().map_or(name.to_string(), |key| format!("{name}.extractors.{key}"));
            let convolutions = Layer::sequence(tensors, &format!("{name}.cnn"), 4)?;
            if convolutions.len() != CONVOLUTIONS {
                return Err("it flattens an image of bytes, as an `MlpPolicy` does, which is not supported".into());
            }
            Ok(NatureCnn { convolutions, linear: Layer::linear(tensors, &format!("{name}.linear.0"))? })
        };
        let cnns: Vec<NatureCnn> =
            spaces.parts.iter().filter(|part| part.is_image()).map(of_image).collect::<Result<_, _>>()?;
        match keys_of(name)[..] {
            ref keys if keys.len() == cnns.len() * 2 * (CONVOLUTIONS + 1) => Ok(Self(cnns)),
            _ => Err(format!("`{name}` has other layers than a `NatureCNN` for each image of bytes from 0 to 255")),
        }
    }

    /// What each image gives, if there are any.
    fn features(&self) -> Option<usize> {
        self.0.first().map(|cnn| cnn.linear.outputs())
    }

    pub(super) fn sees_images(&self) -> bool {
        !self.0.is_empty()
    }
}

/// An extractor, and the dense layers that follow it, of which there is at least one.
pub(super) struct Network {
    extractor: Extractor,
    layers: Vec<Layer>,
}

impl Network {
    pub(super) fn new(extractor: Extractor, mut layers: Vec<Layer>, spaces: &Spaces) -> Result<Self, Problem> {
        let first = layers.first_mut().ok_or("it lacks the layers of one of its networks")?;
        first.reorder_inputs(&spaces.feature_order(extractor.features().unwrap_or(0)))?;
        Ok(Self { extractor, layers })
    }

    pub(super) fn hidden_sizes(&self) -> Vec<usize> {
        self.layers[..self.layers.len() - 1].iter().map(Layer::outputs).collect()
    }

    pub(super) fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].outputs()
    }

    /// `model`, with this network's sizes. The default convolutions are the `NatureCNN`'s.
    pub(super) fn shape(&self, model: ModelConfig) -> ModelConfig {
        model.conv_features(self.extractor.features()).hidden_sizes(self.hidden_sizes())
    }

    /// Its tensors under our keys, where those of the dense layers start with `head`.
    pub(super) fn tensors(self, head: &str) -> StateDict {
        let mut entries = Vec::new();
        let mut add_sequence = |name: &str, layers: Vec<Layer>| {
            let named =
                layers.into_iter().enumerate().map(|(index, layer)| layer.named(&format!("{name}.{}", 2 * index)));
            entries.extend(named.flatten());
        };
        add_sequence(&format!("{head}model"), self.layers);
        let mut linears = Vec::new();
        for (index, cnn) in self.extractor.0.into_iter().enumerate() {
            let stack = index.checked_sub(1).map_or("conv.conv".into(), |part| format!("parts.{part}.conv"));
            add_sequence(&stack, cnn.convolutions);
            linears.extend(cnn.linear.named(&format!("conv_fc.{index}")));
        }
        StateDict { entries: [entries, linears].concat() }
    }
}
