//! A car too weak to climb out of its valley at one go (Moore 1990).

use rand::RngExt;
use rlburn_core::{
    Env, EnvSpec, Picture, Result, Rng, Space, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
};

use crate::rendering::{self, GREEN, GREY, ORANGE, Rod};

const ENGINE: f64 = 0.001;
const GRAVITY: f64 = 0.0025;
const TOP_SPEED: f64 = 0.07;
const LEFT_WALL: f64 = -1.2;
const RIGHT_WALL: f64 = 0.6;
const GOAL: f64 = 0.5;

/// Drive left (0), coast (1) or drive right (2). Each step costs 1, until the car reaches the flag on the right.
#[derive(Clone, Debug, Default)]
pub struct MountainCar {
    /// Position and velocity: also the observation.
    state: [f64; 2],
}

impl Env for MountainCar {
    fn spec(&self) -> EnvSpec {
        let (low, high) = (vec![LEFT_WALL as f32, -TOP_SPEED as f32], vec![RIGHT_WALL as f32, TOP_SPEED as f32]);
        EnvSpec::new("mountaincar", Space::Continuous { low, high }, Space::Discrete { count: 3 })
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.state = [rng.random_range(-0.6..-0.4), 0.0];
        observation.write(&self.state.map(|value| value as f32))
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let [position, velocity] = self.state;
        let acceleration = [-ENGINE, 0.0, ENGINE][action.choice(3)?] - GRAVITY * (3.0 * position).cos();
        let velocity = (velocity + acceleration).clamp(-TOP_SPEED, TOP_SPEED);
        let position = (position + velocity).clamp(LEFT_WALL, RIGHT_WALL);
        self.state = [position, if position == LEFT_WALL { velocity.max(0.0) } else { velocity }];
        observation.write(&self.state.map(|value| value as f32))?;
        Ok(Step::new(-1.0).terminated_if(position >= GOAL && velocity >= 0.0))
    }

    fn picture(&self) -> Option<Picture> {
        let above_road = |position: f64, height: f64| [position, 0.45 * (3.0 * position).sin() + height];
        let milestone = |index: i32| above_road(LEFT_WALL + (RIGHT_WALL - LEFT_WALL) * f64::from(index) / 30.0, 0.0);
        let stretch = |index| Rod { ends: [milestone(index), milestone(index + 1)], radius: 0.008, colour: GREY };
        let mut rods: Vec<Rod> = (0..30).map(stretch).collect();
        rods.push(Rod { ends: [above_road(GOAL, 0.0), above_road(GOAL, 0.15)], radius: 0.012, colour: GREEN });
        rods.push(Rod {
            ends: [-0.03, 0.03].map(|end| above_road(self.state[0] + end, 0.05)),
            radius: 0.035,
            colour: ORANGE,
        });
        Some(rendering::rods([LEFT_WALL - 0.1, -0.55], [RIGHT_WALL + 0.1, 0.7], 1.0 / 30.0, &rods))
    }
}

impl Stateful for MountainCar {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("mountaincar", 1)?;
        state.value(&self.state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("mountaincar", 1)?;
        self.state = state.value()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::Rollout;

    #[test]
    fn it_hits_the_wall_and_climbs_as_gymnasiums_does() {
        let pump = |env: &MountainCar| if env.state[1] >= 0.0 { 2i64 } else { 0 };
        Rollout::of(MountainCar { state: [-0.5, 0.0] }, 500, pump).assert_is(124, -124.0, &[0.53495, 0.04819098]);
    }
}
