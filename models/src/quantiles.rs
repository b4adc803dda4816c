//! Heads that give quantiles of the return: at fixed levels (QR-DQN, Dabney et al. 2018a), or at any level that they
//! are asked for (IQN, Dabney et al. 2018b).

use std::f32::consts::PI;

use rand::RngExt;
use rlburn_core::{Result, Seed};

use crate::burn::module::Module;
use crate::{Activation, Initializer, Linear, Tensor, burn, tensor};

/// `M` quantiles of the return of each of `A` actions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Quantiles {
    /// `[N, A, M]`
    pub values: Tensor<3>,
    /// `[N, M]`: the level τ of each. With none, they are the midpoints `(i + ½) / M`.
    pub levels: Option<Tensor<2>>,
}

impl Quantiles {
    /// Quantiles `[N, A, M]`, at these `levels` `[N, M]` or else at the midpoints.
    pub fn new(values: Tensor<3>, levels: Option<Tensor<2>>) -> Self {
        Self { values, levels }
    }
}

/// The levels `(i + ½) / M` of `count` quantiles.
pub fn midpoints(count: usize) -> Vec<f32> {
    (0..count).map(|index| (index as f32 + 0.5) / count as f32).collect()
}

/// `cos(π i τ)` for i from 1 to `count`, in a row for each of the `levels` τ.
pub fn level_cosines(levels: &[f32], count: usize) -> Vec<f32> {
    levels.iter().flat_map(|level| (1..=count).map(move |i| (PI * i as f32 * level).cos())).collect()
}

/// IQN's `φ(τ) = relu(Σᵢ cos(π i τ) wᵢ + b)`, for i from 1 on, by which features are multiplied before the head.
#[derive(Module, Debug)]
pub(crate) struct LevelEmbedding {
    linear: Linear,
    cosines: usize,
    /// M, the levels for each observation.
    count: usize,
}

impl LevelEmbedding {
    pub(crate) fn new(count: usize, cosines: usize, features: usize, initializer: &mut Initializer) -> Result<Self> {
        Ok(Self { linear: Linear::hidden(cosines, features, initializer)?, cosines, count })
    }

    /// Runs `head`, from `[N × M, F]` to `[N × M, A]`, on `features` `[N, F]` at each level. The levels are uniform
    /// samples from `seed` or, with none, the midpoints.
    pub(crate) fn quantiles(
        &self,
        features: Tensor<2>,
        seed: Option<Seed>,
        head: impl FnOnce(Tensor<2>) -> Tensor<2>,
    ) -> Quantiles {
        let [rows, width] = features.dims();
        let device = features.device().without_autodiff();
        let levels = self.levels(rows, seed);
        let waves = tensor(&level_cosines(&levels, self.cosines), [levels.len(), self.cosines], &device);
        let embedding = self.linear.forward(waves, Activation::Relu).reshape([rows, self.count, width]);
        let outputs = head((embedding * features.unsqueeze_dim(1)).reshape([levels.len(), width]));
        let [_, actions] = outputs.dims();
        let values = outputs.reshape([rows, self.count, actions]).swap_dims(1, 2);
        Quantiles::new(values, Some(tensor(&levels, [rows, self.count], &device)))
    }

    fn levels(&self, rows: usize, seed: Option<Seed>) -> Vec<f32> {
        match seed {
            Some(seed) => seed.derive("levels").rng().random_iter().take(rows * self.count).collect(),
            None => midpoints(self.count).repeat(rows),
        }
    }
}
