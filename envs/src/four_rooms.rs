//! The gridworld of Sutton, Precup and Singh (1999).

use rand::RngExt;
use rlburn_core::settings::to_table;
use rlburn_core::{
    Env, EnvSpec, Error, Picture, Result, Rng, Space, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
    settings,
};

use crate::rendering::{self, BLUE, GREEN, INK, PAPER};

const SIDE: usize = 13;

/// The cells of the inner walls that are open.
const DOORWAYS: [Cell; 4] = [[3, 6], [6, 2], [7, 9], [10, 6]];

const MOVES: [(&str, [isize; 2]); 4] = [("up", [-1, 0]), ("down", [1, 0]), ("left", [0, -1]), ("right", [0, 1])];

/// A row and a column.
type Cell = [usize; 2];

fn is_open(cell @ [row, column]: Cell) -> bool {
    let is_inside = cell.iter().all(|index| (1..SIDE - 1).contains(index));
    let is_wall = column == 6 || row == if column < 6 { 6 } else { 7 };
    is_inside && !is_wall || DOORWAYS.contains(&cell)
}

/// The open cells, in the order of their numbers.
fn open_cells() -> impl Iterator<Item = Cell> {
    (0..SIDE * SIDE).map(|index| [index / SIDE, index % SIDE]).filter(|&cell| is_open(cell))
}

settings! {
    /// Where the goal is. A cell is `[row, column]`, and the outer walls are rows and columns 0 and 12.
    pub struct FourRoomsConfig {
        /// The first goal. The default is the doorway between the two rooms on the right.
        goal: [usize; 2] = [7, 9],
        /// If set, the goal moves once an environment has finished this many episodes.
        goal_moves_after: Option<u64> = None,
        /// Where it moves to.
        later_goal: [usize; 2] = [9, 9],
    }
}

impl FourRoomsConfig {
    /// Checks the settings.
    pub fn init(&self) -> Result<FourRooms> {
        for (name, cell) in [("env.goal", self.goal), ("env.later_goal", self.later_goal)] {
            if !is_open(cell) {
                return Err(Error::setting(name, format!("must be an open cell, but {cell:?} is a wall or outside")));
            }
        }
        Ok(FourRooms { config: self.clone(), ..FourRooms::default() })
    }
}

/// Walk from a random cell to the goal, which pays 1 and ends the episode. Built by [`FourRoomsConfig::init`].
///
/// One time in three, a move goes in one of the other three directions. A move into a wall changes nothing. The
/// observation is the number of the cell, one of 104, and does not show the goal.
#[derive(Clone, Debug)]
pub struct FourRooms {
    config: FourRoomsConfig,
    cell: Cell,
    /// The present one included.
    episodes: u64,
}

impl Default for FourRooms {
    fn default() -> Self {
        Self { config: FourRoomsConfig::default(), cell: [1, 1], episodes: 0 }
    }
}

impl FourRooms {
    fn goal(&self) -> Cell {
        let has_moved = self.config.goal_moves_after.is_some_and(|episodes| self.episodes > episodes);
        if has_moved { self.config.later_goal } else { self.config.goal }
    }

    fn observe(&self, observation: ValuesMut<'_>) -> Result<()> {
        observation.write(&[open_cells().take_while(|&cell| cell != self.cell).count() as i64])
    }
}

impl Env for FourRooms {
    fn spec(&self) -> EnvSpec {
        let (cells, moves) = (Space::Discrete { count: open_cells().count() }, Space::Discrete { count: MOVES.len() });
        let mut spec = EnvSpec::new("fourrooms", cells, moves);
        (spec.action_names, spec.settings) = (MOVES.map(|(name, _)| name.into()).into(), to_table(&self.config));
        spec
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.episodes += 1;
        let starts: Vec<Cell> = open_cells().filter(|&cell| cell != self.goal()).collect();
        self.cell = starts[rng.random_range(0..starts.len())];
        self.observe(observation)
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let (chosen, slip) = (action.choice(MOVES.len())?, rng.random_range(0..9usize).saturating_sub(5));
        let (_, offset) = MOVES[(chosen + slip) % MOVES.len()];
        let next = [0, 1].map(|axis| self.cell[axis].saturating_add_signed(offset[axis]));
        if is_open(next) {
            self.cell = next;
        }
        self.observe(observation)?;
        let has_arrived = self.cell == self.goal();
        Ok(Step::new(has_arrived.into()).terminated_if(has_arrived))
    }

    fn picture(&self) -> Option<Picture> {
        Some(rendering::grid(SIDE, 0.2, |[column, row], [right, down]| match [row, column] {
            cell if cell == self.cell && right.hypot(down) < 0.4 => BLUE,
            cell if cell == self.goal() => GREEN,
            cell if is_open(cell) => PAPER,
            _ => INK,
        }))
    }
}

impl Stateful for FourRooms {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("four_rooms", 1)?;
        state.value(&(self.cell, self.episodes))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("four_rooms", 1)?;
        (self.cell, self.episodes) = state.value()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rlburn_core::Seed;

    use super::*;

    /// Where a step from `cell` leads, and its reward.
    fn step_from(rooms: &mut FourRooms, cell: Cell, action: i64, rng: &mut Rng) -> (Cell, f32) {
        rooms.cell = cell;
        let step = rooms.step(Values::new(&[action]), rng, ValuesMut::new(&mut [0i64])).unwrap();
        assert_eq!(step.needs_reset(), step.reward == 1.0);
        (rooms.cell, step.reward)
    }

    /// 62 is the goal's number in the code of Bacon et al.
    #[test]
    fn the_cells_are_numbered_as_in_the_literature() {
        assert_eq!((open_cells().count(), open_cells().nth(62)), (104, Some(FourRoomsConfig::default().goal)));
        assert!(FourRoomsConfig::default().goal([6, 6]).init().is_err());
    }

    #[test]
    fn a_move_slips_one_time_in_three_and_walls_stop_it() {
        let (mut rooms, mut rng) = (FourRooms::default(), Seed::new(0).rng());
        let ends: Vec<Cell> = (0..9000).map(|_| step_from(&mut rooms, [1, 3], 1, &mut rng).0).collect();
        for (cell, expected) in [([2, 3], 6000), ([1, 3], 1000), ([1, 2], 1000), ([1, 4], 1000)] {
            assert!(ends.iter().filter(|&&end| end == cell).count().abs_diff(expected) < 150, "{cell:?}");
        }
    }

    #[test]
    fn the_goal_moves_after_its_episodes() {
        let mut rooms = FourRoomsConfig::default().goal_moves_after(Some(2)).init().unwrap();
        let mut rng = Seed::new(0).rng();
        for expected in [[7, 9], [7, 9], [9, 9]] {
            rooms.reset(&mut rng, ValuesMut::new(&mut [0i64])).unwrap();
            let steps = (0..200).map(|step| step_from(&mut rooms, [8, 9], step % 2, &mut rng));
            let paying: Vec<Cell> = steps.filter(|(_, reward)| *reward > 0.0).map(|(cell, _)| cell).collect();
            assert!(!paying.is_empty() && paying.iter().all(|&cell| cell == expected));
        }
    }
}
