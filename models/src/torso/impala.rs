//! The residual torso of IMPALA (Espeholt et al. 2018).

use rlburn_core::settings::within;
use rlburn_core::{EnvSpec, Error, Result, Space, settings};

use super::Torso;
use crate::burn::module::Module;
use crate::config::check_list;
use crate::observation::side_by_side;
use crate::{Activation, Conv2d, Initializer, MaxPool2d, Observation, Tensor, burn};

settings! {
    /// The shape of IMPALA's torso. The defaults are those of its paper.
    pub struct ImpalaConfig {
        /// The channels of each stage: a convolution, max-pooling that halves each side, and residual blocks.
        channels: Vec<usize> = vec![16, 32, 32],
        /// The residual blocks in each stage.
        blocks: usize = 2,
        /// Whether each convolution in a block is divided by its largest singular value.
        spectral_norm: bool = false,
        /// Whether the features are max-pooled once more. For frames of 84×84, that takes 11×11 to 6×6.
        final_pool: bool = false,
    }
}

impl ImpalaConfig {
    /// Checks the settings, and initialises a torso for environments like `spec`, whose main observation is an image.
    pub fn init(&self, spec: &EnvSpec, initializer: &mut Initializer) -> Result<Impala> {
        check_list("torso.channels", &self.channels, 1, 4096)?;
        within("torso.blocks", self.blocks, 0..=64)?;
        if self.channels.is_empty() {
            return Err(Error::setting("torso.channels", "needs at least one stage"));
        }
        let Space::Image { frames, channels, .. } = spec.observation else {
            let problem =
                format!("cannot be `impala`: that needs images, but the observations are {}", spec.observation);
            return Err(Error::setting("model.torso", problem));
        };
        let mut inputs = frames * channels;
        let mut stages = Vec::new();
        for &width in &self.channels {
            let conv = convolution(inputs, width, initializer)?;
            let blocks = (0..self.blocks).map(|_| Block::new(width, self.spectral_norm, initializer));
            stages.push(Stage { conv, blocks: blocks.collect::<Result<_>>()? });
            inputs = width;
        }
        let pool = MaxPool2d::new(3, 2, 1)?;
        Ok(Impala { stages, pool, final_pool: self.final_pool, activation: initializer.activation })
    }
}

/// Stages of 3×3 convolutions with skip connections, built by [`ImpalaConfig::init`].
///
/// Further parts of an observation join its features as they are.
#[derive(Module, Debug)]
pub struct Impala {
    /// Never empty.
    stages: Vec<Stage>,
    pool: MaxPool2d,
    final_pool: bool,
    #[module(skip)]
    activation: Activation,
}

#[derive(Module, Debug)]
struct Stage {
    conv: Conv2d,
    blocks: Vec<Block>,
}

impl Torso for Impala {
    fn forward(&self, observation: &Observation) -> Tensor<2> {
        let pixels = observation.pixels().expect("`init` refuses any other observation");
        let mut features =
            self.finish(&self.stages[0], self.stages[0].conv.forward_pixels(pixels, Activation::Identity));
        for stage in &self.stages[1..] {
            features = self.finish(stage, stage.conv.forward(features, Activation::Identity));
        }
        features = self.activation.apply(features);
        if self.final_pool {
            features = self.pool.forward(features);
        }
        let flat = features.permute([0, 3, 1, 2]).flatten(1, 3);
        side_by_side([flat].into_iter().chain(observation.further_parts().map(Observation::vectors)))
    }
}

impl Impala {
    /// The rest of a `stage`, after its first convolution.
    fn finish(&self, stage: &Stage, convolved: Tensor<4>) -> Tensor<4> {
        let pooled = self.pool.forward(convolved);
        stage.blocks.iter().fold(pooled, |features, block| block.forward(features, self.activation))
    }
}

/// `x + second(f(first(f(x))))`, where `f` is the activation.
#[derive(Module, Debug)]
struct Block {
    first: Conv2d,
    second: Conv2d,
}

impl Block {
    fn new(width: usize, spectral_norm: bool, initializer: &mut Initializer) -> Result<Self> {
        let mut layer = || {
            let conv = convolution(width, width, initializer)?;
            if spectral_norm { conv.with_spectral_norm(initializer) } else { Ok(conv) }
        };
        Ok(Self { first: layer()?, second: layer()? })
    }

    fn forward(&self, input: Tensor<4>, activation: Activation) -> Tensor<4> {
        let hidden = self.first.forward(activation.apply(input.clone()), activation);
        self.second.forward(hidden, Activation::Identity) + input
    }
}

/// One that keeps the size of its image.
fn convolution(inputs: usize, outputs: usize, initializer: &mut Initializer) -> Result<Conv2d> {
    Ok(Conv2d::new(inputs, outputs, 3, initializer)?.with_padding(1))
}
