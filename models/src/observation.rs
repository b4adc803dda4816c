//! What a network is shown.

use rlburn_core::{Error, Result, Space, Values};

use crate::{Device, Pixels, Scaling, Tensor, tensor};

/// `N` observations on a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)] // One is made for each pass, and a box would cost more than the bytes.
pub enum Observation {
    /// Images, still as bytes.
    Pixels(Pixels),
    /// `[N, width]`. A discrete observation is one-hot.
    Vectors(Tensor<2>),
    /// `[N, F]`: what a network's torso made of them, so that a pass can skip it.
    Latent(Tensor<2>),
}

impl Observation {
    /// Copies one or more members of `space` to the device.
    pub fn new(space: &Space, values: Values<'_>, device: &Device) -> Result<Self> {
        let len = values.as_bytes().len() / values.dtype().size();
        if len == 0 || !len.is_multiple_of(space.elements()) {
            return Err(Error::Invalid(format!("{len} values are not a whole number of {space}")));
        }
        let count = len / space.elements();
        Ok(match *space {
            Space::Image { frames, channels, height, width } => {
                Self::Pixels(Pixels::new(values.as_slice()?, [count, frames * channels, height, width], device))
            }
            Space::Discrete { count: choices } => {
                let mut one_hot = vec![0.0; count * choices];
                for (row, &index) in values.as_slice::<i64>()?.iter().enumerate() {
                    if !(0..choices as i64).contains(&index) {
                        return Err(Error::Invalid(format!(
                            "an observation must be an index below {choices}, but is {index}"
                        )));
                    }
                    one_hot[row * choices + index as usize] = 1.0;
                }
                Self::Vectors(tensor(&one_hot, [count, choices], device))
            }
            _ => Self::Vectors(tensor(values.as_slice()?, [count, space.elements()], device)),
        })
    }

    /// `[N, width]`. Images are flattened, and scaled to lie from 0 to 1.
    pub fn vectors(&self) -> Tensor<2> {
        match self {
            Self::Pixels(pixels) => pixels.to_floats(Scaling::UNIT).flatten(1, 3),
            Self::Vectors(vectors) | Self::Latent(vectors) => vectors.clone(),
        }
    }

    /// The width of [`vectors`](Self::vectors) for members of `space`.
    pub fn width(space: &Space) -> usize {
        if let Space::Discrete { count } = space { *count } else { space.elements() }
    }
}
