//! Networks, and their weights on disk.
//!
//! This crate knows nothing of exploration or of losses. It re-exports [`burn`], so that a network of your own is built
//! on the same version, and the [`device`]s. Every first weight follows from a seed of ours.
//!
//! ```
//! use rlburn_core::{EnvSpec, Seed, Space, Values};
//! use rlburn_models::{ModelConfig, Observation, QNetwork, device};
//!
//! let (cpu, sensors) = (device("cpu")?, Space::symmetric(&[1.0; 3]));
//! let spec = EnvSpec::new("robot", sensors, Space::Discrete { count: 2 });
//! let model = ModelConfig::default().hidden_sizes(vec![16]).dueling(true).init_q(&spec, Seed::new(0), &cpu)?;
//! let observation = Observation::new(&spec.observation, Values::new(&[0.1f32, 0.2, 0.3]), &cpu)?;
//! assert_eq!(model.forward((&observation).into()).q.dims(), [1, 2]);
//! # Ok::<(), rlburn_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod builder;
mod burn_layers;
mod config;
mod conv2d;
mod conv_stack;
mod distributions;
mod ensemble;
mod feed_forward;
mod files;
mod head;
mod init;
mod layer_norm;
mod layout;
mod learnable;
mod linear;
mod lstm;
mod max_pool2d;
mod mlp;
mod network;
mod normalizer;
mod observation;
mod orthogonal;
mod parameters;
mod policy_network;
mod q_model;
mod q_network;
mod quantiles;
mod recurrent_model;
mod role;
mod spectral_norm;
mod state_dict;
mod support;
mod torso;

pub use builder::ModelBuilder;
pub use config::ModelConfig;
pub use conv_stack::{ConvShape, ConvStack};
pub use conv2d::Conv2d;
pub use distributions::{Categorical, Gaussian, Noise, one_hot};
pub use feed_forward::{FeedForward, PlainModel};
pub use role::Role;
// The names of release 0.1.0.
#[doc(hidden)]
pub use files::Hints as Clues;
pub use files::{EnvDescription, Hints, Recognition, Weights, WeightsFile};
pub use init::{Init, Initializer};
pub use layer_norm::LayerNorm;
pub use learnable::{Gradients, Learnable};
pub use linear::Linear;
pub use lstm::Lstm;
pub use max_pool2d::MaxPool2d;
pub use mlp::Mlp;
pub use network::Network;
pub use normalizer::Normalizer;
pub use observation::Observation;
#[doc(hidden)]
pub use parameters::list as parameter_list;
pub use parameters::soft_update;
pub use policy_network::PolicyNetwork;
pub use q_model::QModel;
pub use q_network::{History, QInput, QNetwork, QOutput};
pub use quantiles::Quantiles;
#[doc(hidden)]
pub use quantiles::{level_cosines, midpoints};
pub use recurrent_model::RecurrentModel;
pub use rlburn_kernels::burn::tensor::{Device, Tensor};
pub use rlburn_kernels::{
    Activation, AnyTensor, Pixels, Precision, Scaling, Simd, burn, tensor, values, values_together,
};
#[doc(hidden)]
pub use rlburn_kernels::{Upload, after_queued_work, beside_other_work};
pub use state_dict::{Entry, StateDict};
pub use support::Support;
pub use torso::Torso;
pub use torso::impala::{Impala, ImpalaConfig};

/// The device with this name: `cpu` (burn's Flex backend), `ndarray`, `cuda` or `cuda:N`. There is no fallback.
pub fn device(name: &str) -> rlburn_core::Result<Device> {
    rlburn_kernels::device(name).map_err(|cause| rlburn_core::Error::Invalid(cause.to_string()))
}
