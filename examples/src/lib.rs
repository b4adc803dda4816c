//! Training scripts to read and copy. They are in `examples/`, and use only the public items of the other crates.
//!
//! ```text
//! cargo run --release --example atari_dqn
//! cargo run --release --example atari_ppo
//! cargo run --release --example atari_pretrained_conv -- FILE
//! cargo run --release --example atari_r2d1
//! cargo run --release --example atari_rainbow
//! cargo run --release --example cartpole_dqn
//! cargo run --release --example cartpole_ope
//! cargo run --release --example doorkey_ceer
//! cargo run --release --example quick_start
//! ```
//!
//! These bring parts of their own:
//!
//! ```text
//! cargo run --release --example custom_algorithm
//! cargo run --release --example custom_env
//! cargo run --release --example custom_loss
//! cargo run --release --example custom_network
//! cargo run --release --example custom_runner
//! cargo run --release --example inventory
//! cargo run --release --example own_command -- presets
//! cargo run --release --example replay_alone
//! cargo run --release --example residual_torso -- presets
//! ```
//!
//! Those that compose a pipeline by hand build every part in one way: settings with defaults, and then `init`, which
//! checks them.
//!
//! ```
//! use rlburn_core::Seed;
//! use rlburn_samplers::{Sampler, SamplerConfig};
//!
//! let sampler = SamplerConfig::default().envs(4).init(|_| rlburn_envs::make("cartpole"), Seed::new(0))?;
//! assert_eq!(sampler.envs(), 4);
//! # Ok::<(), rlburn_core::Error>(())
//! ```
#![forbid(unsafe_code)]

/// The manual's page whose Rust is in no example.
#[cfg(doctest)]
#[doc = include_str!("../../docs/own-parts.md")]
struct Manual;
