//! The returns that a categorical network gives probabilities to (Bellemare et al. 2017).

use rlburn_core::settings::within;
use rlburn_core::{Error, Result};

use crate::{Device, Tensor, tensor};

/// `atoms` evenly spaced returns, from `min` to `max`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Support {
    /// The number of atoms: at least 2.
    pub atoms: usize,
    /// The first atom.
    pub min: f32,
    /// The last atom.
    pub max: f32,
}

impl Support {
    /// Checks the settings.
    pub fn new(atoms: usize, min: f64, max: f64) -> Result<Self> {
        within("model.atoms", atoms, 2..=10_000)?;
        within("model.v_min", min, -1e9..=1e9)?;
        within("model.v_max", max, -1e9..=1e9)?;
        if min as f32 >= max as f32 {
            return Err(Error::setting("model.v_max", format!("must be above `model.v_min` ({min}), but is {max}")));
        }
        Ok(Self { atoms, min: min as f32, max: max as f32 })
    }

    /// Δ, between two atoms.
    pub fn gap(self) -> f32 {
        (self.max - self.min) / (self.atoms - 1) as f32
    }

    /// z: `[1, atoms]`.
    pub fn returns(self, device: &Device) -> Tensor<2> {
        let returns: Vec<f32> = (0..self.atoms).map(|atom| self.min + atom as f32 * self.gap()).collect();
        tensor(&returns, [1, self.atoms], device)
    }
}
