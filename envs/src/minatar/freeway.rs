//! Freeway: walk a chicken across eight lanes. Each crossing pays 1, and a car sends it back to the start.

use rand::RngExt;
use rlburn_core::{Rng, Step};
use serde::{Deserialize, Serialize};

use super::{Action, Countdown, EDGE, Game, Mover};
use crate::planes::{Place, Planes};

const START: Place = [4, EDGE];
const STEPS_OF_A_STRIDE: u32 = 3;
const STEP_LIMIT: u32 = 2501;

/// The planes are the chicken, cars, and the trails of cars of each of five speeds, the fastest first.
#[derive(Serialize, Deserialize)]
pub(super) struct Freeway {
    chicken: Place,
    until_stride: Countdown,
    cars: Vec<Car>,
    steps: u32,
}

#[derive(Serialize, Deserialize)]
struct Car {
    body: Mover,
    /// The steps that it stands between two moves.
    pause: u32,
    until_move: Countdown,
}

impl Car {
    fn at(place: Place, rng: &mut Rng) -> Self {
        let (pause, heading) = (rng.random_range(1..=5), if rng.random() { 1 } else { -1 });
        Self { body: Mover { place, heading }, pause, until_move: Countdown(pause) }
    }
}

fn wrapped([x, y]: Place) -> Place {
    [x.rem_euclid(EDGE + 1), y]
}

impl Game for Freeway {
    const PLANES: usize = 7;

    fn start(rng: &mut Rng) -> Self {
        let cars = (1..EDGE).map(|lane| Car::at([0, lane], rng)).collect();
        Self { chicken: START, until_stride: Countdown(STEPS_OF_A_STRIDE), cars, steps: 0 }
    }

    fn play(&mut self, action: Action, rng: &mut Rng) -> Step {
        if matches!(action, Action::Up | Action::Down) && self.until_stride.restart_if_over(STEPS_OF_A_STRIDE) {
            self.chicken = action.moves(self.chicken, [0, EDGE]);
        }
        let has_crossed = self.chicken[1] == 0;
        for car in &mut self.cars {
            if has_crossed {
                *car = Car::at(car.body.place, rng);
            }
            let before = car.body.place;
            if car.until_move.fires_after(car.pause) && !car.body.advance() {
                car.body.place = wrapped(car.body.place);
            }
            if has_crossed || [before, car.body.place].contains(&self.chicken) {
                self.chicken = START;
            }
        }
        self.until_stride.tick();
        self.steps += 1;
        Step::new(has_crossed.into()).truncated_if(self.steps >= STEP_LIMIT)
    }

    fn render(&self, planes: &mut Planes<'_>) {
        planes.light(0, self.chicken);
        for car in &self.cars {
            planes.light(1, car.body.place);
            planes.light(1 + car.pause as usize, wrapped(car.body.behind()));
        }
    }
}
