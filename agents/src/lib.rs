//! Networks that act: exploration, target networks and modes.
//!
//! This crate knows nothing of optimizers or of replay. An agent is a [`Policy`](rlburn_core::Policy) to a sampler, and
//! a set of networks to an algorithm.
//!
//! ```
//! use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig, Mode};
//! use rlburn_core::{EnvSpec, Inputs, Seed, Space};
//! use rlburn_models::{ModelConfig, device};
//!
//! let spec = EnvSpec::new("robot", Space::symmetric(&[1.0; 3]), Space::Discrete { count: 2 });
//! let model = ModelConfig::default().init_q(&spec, Seed::new(0), &device("cpu")?)?;
//! let mut agent = DqnAgent::new(model, &EpsilonGreedyConfig::default().eval_epsilon(0.0), &spec, Seed::new(0))?;
//! agent.set_mode(Mode::Eval);
//! let choice = agent.choose(Inputs::new(&spec, 1).view(0))?;
//! assert_eq!(choice.action[0], i64::from(choice.q[1] > choice.q[0]));
//! # Ok::<(), rlburn_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod action_set;
mod actor_critic;
mod agent;
mod averaged_q;
mod critics;
mod dqn;
mod epsilon_greedy;
mod network_list;
mod networks;
mod options;
mod sac;
mod soft_actor_critic;
mod soft_q;
mod td3;
mod temperature;
mod update;

pub use action_set::ActionSet;
pub use actor_critic::{ActorCritic, ActorCriticConfig, RecurrentActorCritic};
pub use agent::{Agent, Mode, OffPolicyAgent};
pub use averaged_q::{AveragedQ, AveragedQConfig};
pub use critics::Critics;
pub use dqn::{Choice, DqnAgent};
pub use epsilon_greedy::{EpsilonGreedy, EpsilonGreedyConfig};
pub use network_list::NetworkList;
pub use networks::{AgentInput, AgentOutput, EnvState, NetworkAgent, Networks, OffPolicyNetworks};
pub use options::{Following, Options, OptionsConfig, interest_logits};
#[doc(hidden)]
pub use rlburn_models::Normalizer;
pub use rlburn_models::Weights;
#[doc(hidden)]
pub use rlburn_models::{after_queued_work, beside_other_work};
pub use sac::{SacNetworks, SacNetworksConfig};
pub use soft_actor_critic::{SoftActorCritic, SoftActorCriticConfig};
pub use soft_q::{SoftQ, SoftQConfig};
pub use td3::{Td3Networks, Td3NetworksConfig};
pub use temperature::{LogTemperature, Temperature, TemperatureRule};
pub use update::Update;
// The names of release 0.1.0.
#[doc(hidden)]
pub use {
    network_list::NetworkList as Parts, networks::AgentInput as Turn, networks::AgentOutput as Acts,
    networks::EnvState as Seat,
};
