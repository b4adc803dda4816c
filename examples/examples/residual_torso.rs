//! A torso of your own, for images: all of `rlburn`'s commands, under any algorithm.
//!
//! ```text
//! cargo run --release --example residual_torso -- train minatar-dqn --set model.torso=residual
//! ```

use rlburn::prelude::*;

settings! {
    /// The table `[torso]`.
    struct ResidualConfig {
        /// The width of every convolution.
        channels: usize = 16,
    }
}

/// A convolution and max-pooling, and then two convolutions with a skip connection around them, as in IMPALA.
#[derive(Module, Debug)]
struct Residual {
    stem: Conv2d,
    pool: MaxPool2d,
    first: Conv2d,
    second: Conv2d,
}

impl Residual {
    fn new(config: &ResidualConfig, spec: &EnvSpec, initializer: &mut Initializer) -> Result<Self> {
        let [planes, _, _] = spec.observation.shape()[..] else {
            return Err(Error::Invalid(format!("the residual torso needs images, not {}", spec.observation)));
        };
        let width = config.channels;
        let mut conv = |inputs| Conv2d::new(inputs, width, 3, initializer).map(|conv| conv.with_padding(1));
        Ok(Self { stem: conv(planes)?, pool: MaxPool2d::new(3, 2, 1)?, first: conv(width)?, second: conv(width)? })
    }
}

impl Torso for Residual {
    fn forward(&self, observation: &Observation) -> Tensor<2> {
        let pixels = observation.pixels().expect("`new` refuses any other observation");
        let skip = self.pool.forward(self.stem.forward_pixels(pixels, Activation::Relu));
        let branch = self.second.forward(self.first.forward(skip.clone(), Activation::Relu), Activation::Identity);
        Activation::Relu.apply(skip + branch).flatten(1, 3)
    }
}

fn main() -> std::process::ExitCode {
    rlburn_cli::Program::from(Registry::new().with_torso("residual", Residual::new)).main()
}
