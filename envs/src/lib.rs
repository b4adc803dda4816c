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
mod minatar;
mod minigrid;
mod mountain_car;
mod pendulum;
mod planes;
mod rendering;
#[cfg(test)]
mod rollout;
mod time_limit;

pub use acrobot::Acrobot;
pub use cartpole::CartPole;
pub use four_rooms::{FourRooms, FourRoomsConfig};
pub use hidden_velocities::HiddenVelocities;
pub use minatar::MinAtarConfig;
pub use minigrid::MiniGrid;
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
    build: fn() -> Result<Box<dyn Env>>,
}

impl Entry {
    const fn new(
        id: &'static str,
        gymnasium_id: &'static str,
        step_limit: u64,
        build: fn() -> Result<Box<dyn Env>>,
    ) -> Self {
        Self { id, gymnasium_id, step_limit, positions: &[], build }
    }

    const fn with_positions(self, positions: &'static [usize]) -> Self {
        Self { positions, ..self }
    }

    fn named(id: &str) -> Result<&'static Self> {
        let named = |entry: &&Self| id.eq_ignore_ascii_case(entry.id) || id.eq_ignore_ascii_case(entry.gymnasium_id);
        ENTRIES.iter().find(named).ok_or_else(|| Error::unknown("environment", id, ids()))
    }
}

fn plain<E: Env + Default + 'static>() -> Result<Box<dyn Env>> {
    Ok(Box::new(E::default()))
}

/// MinAtar has none, but in some of its games a player can last for ever.
const MINATAR_LIMIT: u64 = 27_000;

static ENTRIES: [Entry; 12] = [
    Entry::new("acrobot", "Acrobot-v1", 500, plain::<Acrobot>).with_positions(&[0, 1, 2, 3]),
    Entry::new("cartpole", "CartPole-v1", 500, plain::<CartPole>).with_positions(&[0, 2]),
    Entry::new("mountaincar", "MountainCar-v0", 200, plain::<MountainCar>).with_positions(&[0]),
    Entry::new("pendulum", "Pendulum-v1", 200, plain::<Pendulum>).with_positions(&[0, 1]),
    Entry::new("fourrooms", "FourRooms-v0", 100, plain::<FourRooms>),
    Entry::new("doorkey", "MiniGrid-DoorKey-6x6-v0", 360, || Ok(Box::new(MiniGrid::door_key()))),
    Entry::new("lavacrossing", "MiniGrid-LavaCrossingS9N1-v0", 324, || Ok(Box::new(MiniGrid::lava_crossing()))),
    Entry::new("minatar:asterix", "MinAtar/Asterix-v0", MINATAR_LIMIT, || MinAtarConfig::default().init("asterix")),
    Entry::new("minatar:breakout", "MinAtar/Breakout-v0", MINATAR_LIMIT, || MinAtarConfig::default().init("breakout")),
    Entry::new("minatar:freeway", "MinAtar/Freeway-v0", MINATAR_LIMIT, || MinAtarConfig::default().init("freeway")),
    Entry::new("minatar:seaquest", "MinAtar/Seaquest-v0", MINATAR_LIMIT, || MinAtarConfig::default().init("seaquest")),
    Entry::new("minatar:space_invaders", "MinAtar/SpaceInvaders-v0", MINATAR_LIMIT, || {
        MinAtarConfig::default().init("space_invaders")
    }),
];

/// The ids that [`make`] knows.
pub fn ids() -> impl Iterator<Item = &'static str> {
    ENTRIES.iter().map(|entry| entry.id)
}

/// Builds an environment with its usual time limit. `id` is ours or Gymnasium's, in any letter case.
pub fn make(id: &str) -> Result<TimeLimit<Box<dyn Env>>> {
    let entry = Entry::named(id)?;
    TimeLimit::new((entry.build)()?, entry.step_limit)
}
