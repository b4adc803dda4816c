//! Atari 2600 games, on the Arcade Learning Environment (ALE) 0.12.1, with the usual preprocessing.
//!
//! The emulator is compiled in and the games are embedded. ALE is under the GPL, version 2, and so is this crate and
//! any binary that links it. The crate knows nothing of burn.
//!
//! ```
//! use rlburn_atari::AtariConfig;
//! use rlburn_core::{Env, Seed, Values};
//!
//! let mut pong = AtariConfig::default().sticky_probability(0.25).init("pong")?;
//! let (mut rng, mut frames) = (Seed::new(0).rng(), pong.spec().observation.zeros(1));
//! assert_eq!(frames.shape(), [4, 84, 84]);
//! pong.reset(&mut rng, frames.item_mut(0))?;
//! let step = pong.step(Values::new(&[2i64]), &mut rng, frames.item_mut(0))?;
//! assert_eq!(step.end, None);
//! # Ok::<(), rlburn_core::Error>(())
//! ```

mod config;
#[allow(unsafe_code)]
mod emulator;
mod env;
mod games;
mod resize;

pub use config::{AtariConfig, Preprocessing};
pub use env::Atari;
pub use games::games;
