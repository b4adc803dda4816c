//! What it takes to train an agent, and to write an environment, a torso, a loss or a logger: `use rlburn::prelude::*;`

pub use rand::RngExt;
pub use rlburn_agents::{ActorCritic, Agent, DqnAgent, NetworkAgent};
#[doc(hidden)]
pub use rlburn_algos::Descent;
pub use rlburn_algos::{Loss, Losses, Minibatch, Optimizers, Rollout, RolloutLoss, equations, huber, squared};
pub use rlburn_core::settings::within;
pub use rlburn_core::{
    ColumnWriter, Env, EnvSpec, Error, Result, Rng, Samples, Seed, Space, StateReader, StateWriter, Stateful, Step,
    Values, ValuesMut,
};
pub use rlburn_envs::TimeLimit;
pub use rlburn_models::burn::module::Module;
pub use rlburn_models::{
    Activation, Conv2d, Initializer, LayerNorm, Learnable, Linear, MaxPool2d, Observation, QModel, Tensor, Torso, burn,
};
pub use rlburn_runners::{Console, Flow, Logger, Row};

pub use crate::{Action, Experiment, Registry, TrainedAgent, settings};
