//! Two gridworlds of MiniGrid (Chevalier-Boisvert et al. 2023), seen whole.

mod layouts;

use layouts::Layout;
use rlburn_core::{
    Env, EnvSpec, Error, Picture, Result, Rng, Seed, Space, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
};
use serde::{Deserialize, Serialize};

use crate::planes::{Place, Planes};
use crate::rendering::{self, BLUE, GREEN, INK, ORANGE, PAPER, RED};

const ACTIONS: [&str; 7] = ["left", "right", "forward", "pickup", "drop", "toggle", "done"];

/// Right, down, left and up: each is a right turn from the one before.
const HEADINGS: [Place; 4] = [[1, 0], [0, 1], [-1, 0], [0, -1]];

/// In the order of their planes. Four more follow, for the agent with each heading.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Tile {
    Wall,
    Goal,
    Lava,
    Key,
    LockedDoor,
    ClosedDoor,
    OpenDoor,
}

const KINDS_OF_TILE: usize = 7;

/// The world, as it changes in an episode.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Grid {
    /// Row by row. The outermost are walls.
    tiles: Vec<Option<Tile>>,
    side: i32,
    agent: Place,
    heading: usize,
    has_key: bool,
    steps: u64,
}

impl Grid {
    /// Whether the agent is within walls that go all round.
    fn is_playable(&self) -> bool {
        let is_inside = |place: Place| place.iter().all(|index| (1..self.side - 1).contains(index));
        let is_walled = |(index, tile)| is_inside([index % self.side, index / self.side]) || tile == &Some(Tile::Wall);
        self.tiles.len() == (self.side * self.side) as usize
            && (0..).zip(&self.tiles).all(is_walled)
            && is_inside(self.agent)
            && self.heading < HEADINGS.len()
    }

    fn tile(&mut self, [x, y]: Place) -> &mut Option<Tile> {
        &mut self.tiles[(y * self.side + x) as usize]
    }
}

/// Reach the goal in the far corner, which pays `1 − 0.9 · steps / limit` and ends the episode. Lava ends it with
/// nothing.
///
/// The agent turns, walks forward, and picks up, drops or toggles what is before it. The observation has a plane for
/// each of walls, the goal, lava, the key, and a locked, closed or open door, and one for the agent with each of four
/// headings.
#[derive(Clone, Debug)]
pub struct MiniGrid {
    layout: Layout,
    grid: Grid,
}

impl MiniGrid {
    /// `DoorKey-6x6`: the goal is behind a locked door, and the key on the agent's side. Its limit is 360 steps.
    pub fn door_key() -> Self {
        Self::new(Layout::DoorKey)
    }

    /// `LavaCrossingS9N1`: a stream of lava with one gap lies across the way. Its limit is 324 steps.
    pub fn lava_crossing() -> Self {
        Self::new(Layout::LavaCrossing)
    }

    fn new(layout: Layout) -> Self {
        Self { layout, grid: layout.sample(&mut Seed::new(0).rng()) }
    }

    fn observe(&self, observation: ValuesMut<'_>) -> Result<()> {
        let Grid { ref tiles, side, agent, heading, .. } = self.grid;
        let mut planes = Planes::new(observation, side as usize)?;
        for (index, tile) in (0..).zip(tiles) {
            tile.iter().for_each(|&tile| planes.light(tile as usize, [index % side, index / side]));
        }
        planes.light(KINDS_OF_TILE + heading, agent);
        Ok(())
    }
}

impl Env for MiniGrid {
    fn spec(&self) -> EnvSpec {
        let shown = Planes::space(KINDS_OF_TILE + HEADINGS.len(), self.grid.side as usize);
        let mut spec = EnvSpec::new(self.layout.id(), shown, Space::Discrete { count: ACTIONS.len() });
        spec.action_names = ACTIONS.map(String::from).into();
        spec
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.grid = self.layout.sample(rng);
        self.observe(observation)
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let grid = &mut self.grid;
        let ahead = [0, 1].map(|axis| grid.agent[axis] + HEADINGS[grid.heading][axis]);
        match (ACTIONS[action.choice(ACTIONS.len())?], *grid.tile(ahead), grid.has_key) {
            ("left", ..) => grid.heading = (grid.heading + 3) % 4,
            ("right", ..) => grid.heading = (grid.heading + 1) % 4,
            ("forward", None | Some(Tile::Goal | Tile::Lava | Tile::OpenDoor), _) => grid.agent = ahead,
            ("pickup", Some(Tile::Key), _) => (*grid.tile(ahead), grid.has_key) = (None, true),
            ("drop", None, true) => (*grid.tile(ahead), grid.has_key) = (Some(Tile::Key), false),
            ("toggle", Some(Tile::LockedDoor), true) | ("toggle", Some(Tile::ClosedDoor), _) => {
                *grid.tile(ahead) = Some(Tile::OpenDoor)
            }
            ("toggle", Some(Tile::OpenDoor), _) => *grid.tile(ahead) = Some(Tile::ClosedDoor),
            _ => {}
        }
        grid.steps += 1;
        let (underfoot, time_used) = (*grid.tile(grid.agent), grid.steps as f32 / self.layout.step_limit() as f32);
        let reward = if underfoot == Some(Tile::Goal) { 1.0 - 0.9 * time_used.min(1.0) } else { 0.0 };
        self.observe(observation)?;
        Ok(Step::new(reward).terminated_if(matches!(underfoot, Some(Tile::Goal | Tile::Lava))))
    }

    fn picture(&self) -> Option<Picture> {
        let Grid { ref tiles, side, agent, heading, has_key, .. } = self.grid;
        let [east, south] = HEADINGS[heading].map(f64::from);
        Some(rendering::grid(side as usize, 0.25, |[column, row], [right, down]| {
            let (ahead, aside) = (right * east + down * south, right * south - down * east);
            let is_in_arrow = ahead > -0.35 && aside.abs() < (0.4 - ahead) / 2.0;
            let from_centre = right.abs().max(down.abs());
            match tiles[row * side as usize + column] {
                _ if is_in_arrow && [column as i32, row as i32] == agent => {
                    if has_key {
                        ORANGE
                    } else {
                        BLUE
                    }
                }
                Some(Tile::Wall) => INK,
                Some(Tile::Goal) => GREEN,
                Some(Tile::Lava) => RED,
                Some(Tile::Key) if right.hypot(down) < 0.2 => ORANGE,
                Some(Tile::LockedDoor) if from_centre < 0.1 => INK,
                Some(Tile::LockedDoor | Tile::ClosedDoor) => ORANGE,
                Some(Tile::OpenDoor) if from_centre > 0.42 => ORANGE,
                _ => PAPER,
            }
        }))
    }
}

impl Stateful for MiniGrid {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section(self.layout.id(), 1)?;
        state.value(&self.grid)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section(self.layout.id(), 1)?;
        let grid: Grid = state.value()?;
        if grid.side != self.grid.side || !grid.is_playable() {
            return Err(Error::State(format!("the grid is not one of {}", self.layout.id())));
        }
        self.grid = grid;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The agent faces the key, and the door is to its right.
    #[test]
    fn the_door_needs_the_key_and_the_goal_pays_less_the_later_it_is_reached() {
        let (mut env, mut rng) = (MiniGrid::door_key(), Seed::new(0).rng());
        env.grid = Grid::walled(6);
        (env.grid.agent, env.grid.heading) = ([2, 4], 3);
        (*env.grid.tile([2, 3]), *env.grid.tile([3, 4])) = (Some(Tile::Key), Some(Tile::LockedDoor));
        let mut observation = env.spec().observation.zeros(1);
        let moves =
            ["right", "toggle", "forward", "left", "forward", "pickup", "right", "toggle", "forward", "forward"];
        let steps = moves.map(|name| {
            let action = [ACTIONS.iter().position(|own| *own == name).unwrap() as i64];
            env.step(Values::new(&action), &mut rng, observation.item_mut(0)).unwrap()
        });
        assert!(steps[..9].iter().all(|step| *step == Step::new(0.0)));
        assert_eq!(steps[9], Step::new(0.975).terminated_if(true));
    }
}
