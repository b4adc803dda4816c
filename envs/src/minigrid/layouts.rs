//! How each gridworld is laid out at the start of an episode.

use rand::RngExt;
use rlburn_core::Rng;

use super::{Grid, HEADINGS, Tile};

#[derive(Clone, Copy, Debug)]
pub(super) enum Layout {
    DoorKey,
    LavaCrossing,
}

impl Grid {
    /// An empty room, with the agent at the top left and facing right, and the goal at the bottom right.
    pub(super) fn walled(side: i32) -> Self {
        let is_wall = |index: i32| [index % side, index / side].iter().any(|&line| line == 0 || line == side - 1);
        let tiles = (0..side * side).map(|index| is_wall(index).then_some(Tile::Wall)).collect();
        let mut grid = Self { tiles, side, agent: [1, 1], heading: 0, has_key: false, steps: 0 };
        *grid.tile([side - 2; 2]) = Some(Tile::Goal);
        grid
    }
}

impl Layout {
    pub(super) fn id(self) -> &'static str {
        match self {
            Self::DoorKey => "doorkey",
            Self::LavaCrossing => "lavacrossing",
        }
    }

    /// What the reward falls over.
    pub(super) fn step_limit(self) -> u64 {
        match self {
            Self::DoorKey => 360,
            Self::LavaCrossing => 324,
        }
    }

    pub(super) fn sample(self, rng: &mut Rng) -> Grid {
        match self {
            Self::DoorKey => door_key(rng),
            Self::LavaCrossing => lava_crossing(rng),
        }
    }
}

fn door_key(rng: &mut Rng) -> Grid {
    let (mut grid, wall, door) = (Grid::walled(6), rng.random_range(2..4), rng.random_range(1..4));
    (1..5).for_each(|y| *grid.tile([wall, y]) = Some(if y == door { Tile::LockedDoor } else { Tile::Wall }));
    let mut free: Vec<_> = (1..wall).flat_map(|x| (1..5).map(move |y| [x, y])).collect();
    let [agent, key] = [(); 2].map(|()| free.swap_remove(rng.random_range(0..free.len())));
    (grid.agent, grid.heading, *grid.tile(key)) = (agent, rng.random_range(0..HEADINGS.len()), Some(Tile::Key));
    grid
}

fn lava_crossing(rng: &mut Rng) -> Grid {
    let (mut grid, line, gap, is_upright) =
        (Grid::walled(9), 2 * rng.random_range(1..=3), rng.random_range(1..8), rng.random());
    for along in (1..8).filter(|&along| along != gap) {
        *grid.tile(if is_upright { [line, along] } else { [along, line] }) = Some(Tile::Lava);
    }
    grid
}
