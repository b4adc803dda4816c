//! Small environments in plain Rust, most with Gymnasium's dynamics, and wrappers for any environment.
//!
//! This crate knows nothing of burn. Each environment is the bare dynamics; [`make`] adds its usual time limit.
//!
//! ```
//! use rlburn_core::{Env, Seed, Values};
//!
//! let mut env = rlburn_envs::make("cartpole")?;
//! let (mut rng, mut observation) = (Seed::new(0).rng(), env.spec().observation.zeros(1));
//! env.reset(&mut rng, observation.item_mut(0))?;
//! let step = env.step(Values::new(&[1i64]), &mut rng, observation.item_mut(0))?;
//! assert_eq!(step.reward, 1.0);
//! # Ok::<(), rlburn_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod acrobot;
mod cartpole;
mod four_rooms;
mod hidden_velocities;
mod mountain_car;
mod pendulum;
#[cfg(test)]
mod rollout;
mod time_limit;

pub use acrobot::Acrobot;
pub use cartpole::CartPole;
pub use four_rooms::{FourRooms, FourRoomsConfig};
pub use hidden_velocities::HiddenVelocities;
pub use mountain_car::MountainCar;
pub use pendulum::Pendulum;
use rlburn_core::{Env, Error, Result};
pub use time_limit::TimeLimit;

/// One environment that [`make`] knows.
struct Entry {
    id: &'static str,
    gymnasium_id: &'static str,
    step_limit: u64,
    /// The elements of its observation that are not velocities.
    positions: &'static [usize],
    build: fn() -> Box<dyn Env>,
}

fn boxed<E: Env + Default + 'static>() -> Box<dyn Env> {
    Box::new(E::default())
}

static ENTRIES: [Entry; 5] = [
    Entry {
        id: "acrobot",
        gymnasium_id: "Acrobot-v1",
        step_limit: 500,
        positions: &[0, 1, 2, 3],
        build: boxed::<Acrobot>,
    },
    Entry {
        id: "cartpole",
        gymnasium_id: "CartPole-v1",
        step_limit: 500,
        positions: &[0, 2],
        build: boxed::<CartPole>,
    },
    Entry { id: "fourrooms", gymnasium_id: "FourRooms-v0", step_limit: 100, positions: &[], build: boxed::<FourRooms> },
    Entry {
        id: "mountaincar",
        gymnasium_id: "MountainCar-v0",
        step_limit: 200,
        positions: &[0],
        build: boxed::<MountainCar>,
    },
    Entry {
        id: "pendulum",
        gymnasium_id: "Pendulum-v1",
        step_limit: 200,
        positions: &[0, 1],
        build: boxed::<Pendulum>,
    },
];

impl Entry {
    fn named(id: &str) -> Result<&'static Self> {
        let named = |entry: &&Self| id.eq_ignore_ascii_case(entry.id) || id.eq_ignore_ascii_case(entry.gymnasium_id);
        ENTRIES.iter().find(named).ok_or_else(|| Error::unknown("environment", id, ids()))
    }
}

/// The ids that [`make`] knows.
pub fn ids() -> impl Iterator<Item = &'static str> {
    ENTRIES.iter().map(|entry| entry.id)
}

/// Builds an environment with its usual time limit. `id` is ours or Gymnasium's, in any letter case.
pub fn make(id: &str) -> Result<TimeLimit<Box<dyn Env>>> {
    let entry = Entry::named(id)?;
    TimeLimit::new((entry.build)(), entry.step_limit)
}
