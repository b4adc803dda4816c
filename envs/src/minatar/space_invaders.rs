//! Space Invaders: shoot a descending fleet, at 1 an alien. It speeds up as it thins out, and each new fleet is faster.

use rlburn_core::{Rng, Step};
use serde::{Deserialize, Serialize};

use super::{Action, Countdown, EDGE, Game};
use crate::planes::{Place, Planes};

const RELOAD_STEPS: u32 = 5;
const STEPS_BETWEEN_BOMBS: u32 = 10;

/// The steps between two moves of the first fleet, and of the fastest.
const FLEET_PERIODS: [u32; 2] = [12, 6];

/// The planes are the cannon, aliens, those going left, those going right, the cannon's shots, and bombs.
#[derive(Serialize, Deserialize)]
pub(super) struct SpaceInvaders {
    cannon: Place,
    aliens: Vec<Place>,
    heading: i32,
    shots: Vec<Place>,
    bombs: Vec<Place>,
    fleet_period: u32,
    until_move: Countdown,
    until_bomb: Countdown,
    until_loaded: Countdown,
}

fn fleet() -> Vec<Place> {
    (0..4).flat_map(|y| (2..8).map(move |x| [x, y])).collect()
}

/// Moves each by `rows`, and drops those that leave the screen.
fn fly(missiles: &mut Vec<Place>, rows: i32) {
    missiles.iter_mut().for_each(|[_, y]| *y += rows);
    missiles.retain(|[_, y]| (0..=EDGE).contains(y));
}

impl SpaceInvaders {
    /// Sideways or, at an edge, down. Says whether that takes it through the ground.
    fn move_fleet(&mut self) -> bool {
        if self.aliens.iter().all(|[x, _]| (0..=EDGE).contains(&(x + self.heading))) {
            self.aliens.iter_mut().for_each(|[x, _]| *x += self.heading);
        } else {
            self.heading = -self.heading;
            self.aliens.iter_mut().for_each(|[_, y]| *y += 1);
        }
        self.aliens.iter().any(|&[_, y]| y > EDGE)
    }
}

impl Game for SpaceInvaders {
    const PLANES: usize = 6;

    fn start(_: &mut Rng) -> Self {
        Self {
            cannon: [5, EDGE],
            aliens: fleet(),
            heading: -1,
            shots: Vec::new(),
            bombs: Vec::new(),
            fleet_period: FLEET_PERIODS[0],
            until_move: Countdown(FLEET_PERIODS[0]),
            until_bomb: Countdown(STEPS_BETWEEN_BOMBS),
            until_loaded: Countdown(0),
        }
    }

    fn play(&mut self, action: Action, _: &mut Rng) -> Step {
        if action == Action::Fire && self.until_loaded.restart_if_over(RELOAD_STEPS) {
            self.shots.push(self.cannon);
        }
        self.cannon = action.moves(self.cannon, [EDGE; 2]);
        fly(&mut self.shots, -1);
        fly(&mut self.bombs, 1);
        let mut is_lost = self.bombs.contains(&self.cannon) || self.aliens.contains(&self.cannon);
        if self.until_move.restart_if_over(self.fleet_period.min(self.aliens.len() as u32)) {
            is_lost |= self.move_fleet() || self.aliens.contains(&self.cannon);
        }
        if self.until_bomb.restart_if_over(STEPS_BETWEEN_BOMBS) {
            // From the lowest alien of the nearest column, or of the left one of two.
            self.bombs.extend(self.aliens.iter().min_by_key(|&&[x, y]| ((x - self.cannon[0]).abs(), x, -y)));
        }

        let hit: Vec<Place> = self.aliens.extract_if(.., |alien| self.shots.contains(alien)).collect();
        self.shots.retain(|shot| !hit.contains(shot));
        if self.aliens.is_empty() {
            (self.aliens, self.fleet_period) = (fleet(), (self.fleet_period - 1).max(FLEET_PERIODS[1]));
        }
        [&mut self.until_loaded, &mut self.until_move, &mut self.until_bomb].into_iter().for_each(Countdown::tick);
        Step::new(hit.len() as f32).terminated_if(is_lost)
    }

    fn render(&self, planes: &mut Planes<'_>) {
        planes.light(0, self.cannon);
        let groups = [
            (1, &self.aliens),
            (if self.heading < 0 { 2 } else { 3 }, &self.aliens),
            (4, &self.shots),
            (5, &self.bombs),
        ];
        groups.into_iter().for_each(|(plane, places)| places.iter().for_each(|&place| planes.light(plane, place)));
    }
}
