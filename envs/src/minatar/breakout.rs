//! Breakout: keep a ball in play with a paddle. Each brick pays 1, and the wall comes back once it is cleared.

use rand::RngExt;
use rlburn_core::{Rng, Step};
use serde::{Deserialize, Serialize};

use super::{Action, EDGE, Game};
use crate::planes::{Place, Planes};

/// The planes are the paddle, the ball, where the ball last was, and the bricks.
#[derive(Serialize, Deserialize)]
pub(super) struct Breakout {
    paddle: Place,
    ball: Place,
    trail: Place,
    velocity: [i32; 2],
    bricks: Vec<Place>,
    /// Whether the ball met a brick in the last step. It then passes through the next.
    is_in_the_wall: bool,
}

fn wall() -> Vec<Place> {
    (1..=3).flat_map(|y| (0..=EDGE).map(move |x| [x, y])).collect()
}

impl Game for Breakout {
    const PLANES: usize = 4;

    fn start(rng: &mut Rng) -> Self {
        let (ball, velocity) = if rng.random() { ([0, 3], [1, 1]) } else { ([EDGE, 3], [-1, 1]) };
        Self { paddle: [4, EDGE], ball, trail: ball, velocity, bricks: wall(), is_in_the_wall: false }
    }

    fn play(&mut self, action: Action, _: &mut Rng) -> Step {
        (self.paddle, self.trail) = (action.moves(self.paddle, [EDGE; 2]), self.ball);
        let free = [0, 1].map(|axis| self.ball[axis] + self.velocity[axis]);
        self.ball = free.map(|index| index.clamp(0, EDGE));
        (0..2).filter(|&axis| free[axis] != self.ball[axis]).for_each(|axis| self.velocity[axis] *= -1);

        let brick = self.bricks.iter().position(|&brick| brick == self.ball);
        let was_in_the_wall = std::mem::replace(&mut self.is_in_the_wall, brick.is_some());
        let broken = brick.filter(|_| !was_in_the_wall).map(|index| self.bricks.swap_remove(index));
        let is_at_the_bottom = self.ball[1] == EDGE;
        if is_at_the_bottom && self.bricks.is_empty() {
            self.bricks = wall();
        }
        let hits_the_top = is_at_the_bottom && self.trail[0] == self.paddle[0];
        let hits_the_corner = !hits_the_top && self.ball == self.paddle;
        if broken.is_some() || hits_the_top || hits_the_corner {
            self.ball[1] = self.trail[1];
            self.velocity = [if hits_the_corner { -self.velocity[0] } else { self.velocity[0] }, -self.velocity[1]];
        }
        Step::new(broken.is_some().into()).terminated_if(self.ball[1] == EDGE)
    }

    fn render(&self, planes: &mut Planes<'_>) {
        [self.paddle, self.ball, self.trail]
            .into_iter()
            .enumerate()
            .for_each(|(plane, place)| planes.light(plane, place));
        self.bricks.iter().for_each(|&brick| planes.light(3, brick));
    }
}
