//! What a network is shown.

use std::sync::Arc;

use rlburn_core::{Column, ColumnsRef, EnvSpec, Error, Result, Space, Values};

use crate::{AnyTensor, Device, Pixels, Scaling, Tensor, Upload};

/// The value or logit of an illegal action. With −∞, `0 · logit` would be NaN rather than 0.
const ILLEGAL: f32 = -1e12;

/// `N` observations on a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)] // One is made for each pass, and a box would cost more than the bytes.
pub enum Observation {
    /// Images, still as bytes.
    Pixels(Pixels),
    /// `[N, width]`. A discrete observation is one-hot, and so is each element of a multi-discrete one.
    Vectors(Tensor<2>),
    /// `[N, F]`: what a network's torso made of them, so that a pass can skip it.
    Latent(Tensor<2>),
    /// Observations with further [parts](Self::part), or with an [action mask](Self::action_mask).
    Composite(Arc<Composite>),
}

/// What [`Observation`]'s methods read.
#[derive(Debug)]
pub struct Composite {
    /// The main observation, which has no name, and then each further part.
    parts: Vec<Part>,
    action_mask: Option<Tensor<2>>,
}

#[derive(Clone, Debug)]
struct Part {
    name: Option<&'static str>,
    values: Observation,
    is_continuous: bool,
}

impl Observation {
    /// Copies one or more members of `space` to the device.
    pub fn new(space: &Space, values: Values<'_>, device: &Device) -> Result<Self> {
        Self::members(space, values, &mut Upload::separately(device))
    }

    fn members(space: &Space, values: Values<'_>, upload: &mut Upload<'_>) -> Result<Self> {
        let len = values.as_bytes().len() / values.dtype().size();
        if len == 0 || !len.is_multiple_of(space.elements()) {
            return Err(Error::Invalid(format!("{len} values are not a whole number of {space}")));
        }
        let count = len / space.elements();
        let shape = [count, Self::width(space)];
        Ok(match *space {
            Space::Image { frames, channels, height, width } => {
                Self::Pixels(upload.pixels(values.as_slice()?, [count, frames * channels, height, width]))
            }
            Space::Continuous { .. } => Self::Vectors(upload.tensor(values.as_slice()?, shape)),
            _ => Self::Vectors(upload.tensor(&encode_choices(space, values.as_slice()?)?, shape)),
        })
    }

    /// Copies all that environments like `spec` have shown to the device: main observations, and their `columns`.
    pub fn of(spec: &EnvSpec, main: Values<'_>, columns: ColumnsRef<'_>, device: &Device) -> Result<Self> {
        Self::upload(spec, main, columns, &mut Upload::separately(device))
    }

    /// As [`of`](Self::of), as a part of a larger upload.
    #[doc(hidden)]
    pub fn upload(spec: &EnvSpec, main: Values<'_>, columns: ColumnsRef<'_>, upload: &mut Upload<'_>) -> Result<Self> {
        Self::members(&spec.observation, main, upload)?.with_columns(spec, columns, upload)
    }

    /// Adds to a main observation, or to its latent, whatever else environments like `spec` show.
    #[doc(hidden)]
    pub fn with_columns(self, spec: &EnvSpec, columns: ColumnsRef<'_>, upload: &mut Upload<'_>) -> Result<Self> {
        if spec.parts.is_empty() && !spec.has_action_mask {
            return Ok(self);
        }
        let part = |name, space: &Space, values| Part {
            name,
            values,
            is_continuous: matches!(space, Space::Continuous { .. }),
        };
        let mut parts = vec![part(None, &spec.observation, self)];
        for (name, space) in &spec.parts {
            parts.push(part(Some(name), space, Self::members(space, columns.require(name)?, upload)?));
        }
        let mut action_mask = None;
        if spec.has_action_mask {
            let flags = columns.require(Column::ACTION_MASK)?.as_slice::<u8>()?;
            let ones: Vec<f32> = flags.iter().map(|&flag| f32::from(flag != 0)).collect();
            let choices: usize = spec.action.choices().sum();
            action_mask = Some(upload.tensor(&ones, [ones.len() / choices, choices]));
        }
        Ok(Self::Composite(Arc::new(Composite { parts, action_mask })))
    }

    /// All that it holds on a GPU, for a graph to look at.
    #[doc(hidden)]
    pub fn tensors(&self) -> Vec<AnyTensor> {
        match self {
            Self::Pixels(pixels) => Vec::from_iter(pixels.device_tensor()),
            Self::Vectors(vectors) | Self::Latent(vectors) => vec![AnyTensor::new(vectors.clone())],
            Self::Composite(composite) => {
                let parts = composite.parts.iter().flat_map(|part| part.values.tensors());
                parts.chain(self.action_mask().map(AnyTensor::new)).collect()
            }
        }
    }

    /// The main observation, without further parts.
    pub fn main(&self) -> &Self {
        if let Self::Composite(composite) = self { &composite.parts[0].values } else { self }
    }

    /// The further part of this name.
    pub fn part(&self, name: &str) -> Option<&Self> {
        self.named_parts().iter().find(|part| part.name == Some(name)).map(|part| &part.values)
    }

    /// Each further part, in the order of the environment's spec.
    pub(crate) fn further_parts(&self) -> impl ExactSizeIterator<Item = &Self> {
        self.named_parts().iter().map(|part| &part.values)
    }

    fn named_parts(&self) -> &[Part] {
        if let Self::Composite(composite) = self { &composite.parts[1..] } else { &[] }
    }

    /// The main observation, if it is an image.
    pub fn pixels(&self) -> Option<&Pixels> {
        if let Self::Pixels(pixels) = self.main() { Some(pixels) } else { None }
    }

    /// `[N, width]`: all parts, side by side. Images are flattened, and scaled to lie from 0 to 1.
    pub fn vectors(&self) -> Tensor<2> {
        match self {
            Self::Pixels(pixels) => pixels.to_floats(Scaling::UNIT).flatten(1, 3),
            Self::Vectors(vectors) | Self::Latent(vectors) => vectors.clone(),
            Self::Composite(composite) => side_by_side(composite.parts.iter().map(|part| part.values.vectors())),
        }
    }

    /// The width of [`vectors`](Self::vectors) for members of `space`.
    pub fn width(space: &Space) -> usize {
        match space {
            Space::Discrete { .. } | Space::MultiDiscrete { .. } => space.choices().sum(),
            _ => space.elements(),
        }
    }

    /// The width of [`vectors`](Self::vectors) in environments like `spec`, with all their parts.
    pub fn total_width(spec: &EnvSpec) -> usize {
        Self::width(&spec.observation) + spec.parts.iter().map(|(_, space)| Self::width(space)).sum::<usize>()
    }

    /// `[N, A]`: 1 for each legal action and 0 for the others, if the environment has a mask.
    pub fn action_mask(&self) -> Option<Tensor<2>> {
        if let Self::Composite(composite) = self { composite.action_mask.clone() } else { None }
    }

    /// Q-values or logits `[N, A]`, with those of illegal actions at −10¹², so that no maximum or softmax picks them.
    /// Rows of several sets of `A` values are each masked alike.
    pub fn mask(&self, values: Tensor<2>) -> Tensor<2> {
        let Some(mask) = self.action_mask() else { return values };
        let sets = values.dims()[1] / mask.dims()[1];
        let mask = if sets > 1 { mask.repeat_dim(1, sets) } else { mask };
        values.mask_fill(mask.equal_elem(0.0), ILLEGAL)
    }

    /// Has `change` map the continuous parts, side by side. Observations that are not composite count as continuous.
    pub(crate) fn map_continuous(&self, change: impl FnOnce(Tensor<2>) -> Tensor<2>) -> Self {
        let Self::Composite(composite) = self else { return Self::Vectors(change(self.vectors())) };
        let mut parts = composite.parts.clone();
        let changed =
            change(side_by_side(parts.iter().filter(|part| part.is_continuous).map(|part| part.values.vectors())));
        let mut start = 0;
        for part in parts.iter_mut().filter(|part| part.is_continuous) {
            let [_, width] = part.values.vectors().dims();
            part.values = Self::Vectors(changed.clone().narrow(1, start, width));
            start += width;
        }
        Self::Composite(Arc::new(Composite { parts, action_mask: composite.action_mask.clone() }))
    }
}

/// Joins at least one `[N, width]` along the width.
pub(crate) fn side_by_side(tensors: impl IntoIterator<Item = Tensor<2>>) -> Tensor<2> {
    let mut tensors = Vec::from_iter(tensors);
    if tensors.len() == 1 { tensors.remove(0) } else { Tensor::cat(tensors, 1) }
}

/// Each choice one-hot or, if it is binary, as it is.
fn encode_choices(space: &Space, indices: &[i64]) -> Result<Vec<f32>> {
    let mut encoded = Vec::with_capacity(indices.len() / space.elements() * Observation::width(space));
    for (&index, count) in indices.iter().zip(space.choices().cycle()) {
        if !(0..count as i64).contains(&index) {
            return Err(Error::Invalid(format!("an observation must be an index below {count}, but is {index}")));
        }
        let start = encoded.len();
        if let Space::MultiBinary { .. } = space {
            encoded.push(index as f32);
        } else {
            encoded.resize(start + count, 0.0);
            encoded[start + index as usize] = 1.0;
        }
    }
    Ok(encoded)
}
