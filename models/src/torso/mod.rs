//! The first half of a network: from an observation to features.

pub(crate) mod erased;
pub(crate) mod impala;
pub(crate) mod stage;

use crate::burn::module::Module;
use crate::{Observation, Tensor};

/// The layers of a network that come before its head. A torso goes with every head and every agent.
///
/// Its tensors have the names of its fields in a file of weights, after `torso.`.
///
/// ```
/// use rlburn_core::{EnvSpec, Seed, Space, settings::Table};
/// use rlburn_models::burn::{self, module::Module};
/// use rlburn_models::{Activation, Linear, ModelBuilder, ModelConfig, Observation, Tensor, Torso, device};
///
/// #[derive(Module, Debug)]
/// struct Skip {
///     layer: Linear,
/// }
///
/// impl Torso for Skip {
///     fn forward(&self, observation: &Observation) -> Tensor<2> {
///         self.layer.forward(observation.vectors(), Activation::Relu) + observation.vectors()
///     }
/// }
///
/// let model = ModelBuilder::new(ModelConfig::default()).with_torso("skip", Table::new(), |spec, initializer| {
///     let width = Observation::total_width(spec);
///     Ok(Skip { layer: Linear::new(width, width, 1.0, initializer)? })
/// });
/// let spec = EnvSpec::new("robot", Space::symmetric(&[1.0; 3]), Space::Discrete { count: 2 });
/// model.init_q(&spec, Seed::new(0), &device("cpu")?)?;
/// # Ok::<(), rlburn_core::Error>(())
/// ```
pub trait Torso: Module + Sync + 'static {
    /// `[N, features]`. The head's layers are made to fit.
    fn forward(&self, observation: &Observation) -> Tensor<2>;
}
