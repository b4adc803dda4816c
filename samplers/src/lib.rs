//! Steps environments with a policy, to collect samples or to evaluate.
//!
//! This crate knows nothing of burn or of algorithms. Each environment has a random stream of its own, so one seed
//! gives the same samples whatever the number of workers. Workers run on rayon's current thread pool.
//!
//! ```
//! use rlburn_core::Seed;
//! use rlburn_samplers::{RandomPolicy, Sampler, SamplerConfig};
//!
//! let config = SamplerConfig::default().envs(4).horizon(50);
//! let mut sampler = config.init(|_| rlburn_envs::make("cartpole"), Seed::new(0))?;
//! let mut policy = RandomPolicy::new(sampler.spec(), Seed::new(0));
//! let mut samples = sampler.samples(&policy);
//! sampler.collect(&mut policy, 0, &mut samples)?;
//! assert_eq!(samples.reward, [1.0; 200]);
//! # Ok::<(), rlburn_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod evaluator;
mod group;
mod preview;
mod random_policy;
mod sampler;
mod separate;
mod slot;
mod stepper;
mod vector;

pub use evaluator::{EvalConfig, Evaluation, Evaluator, Move};
pub use random_policy::RandomPolicy;
pub use sampler::{BatchSampler, Sampler, SamplerConfig};

/// The most environments in one sampler or evaluator.
const MAX_ENVS: usize = 4096;
