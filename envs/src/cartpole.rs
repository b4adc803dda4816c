//! A pole balanced on a cart (Barto, Sutton and Anderson 1983).

use rand::RngExt;
use rlburn_core::{
    Env, EnvSpec, Picture, Result, Rng, Space, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
};

use crate::rendering::{self, GREY, INK, ORANGE, Rod, tip};

const GRAVITY: f64 = 9.8;
const POLE_MASS: f64 = 0.1;
const TOTAL_MASS: f64 = 1.1;
const HALF_POLE_LENGTH: f64 = 0.5;
const PUSH: f64 = 10.0;
const SECONDS_PER_STEP: f64 = 0.02;
const TRACK_END: f64 = 2.4;
const FALLEN_ANGLE: f64 = 12f64.to_radians();

/// Push left (0) or right (1). Each step earns 1, until the pole falls or the cart leaves the track.
#[derive(Clone, Debug, Default)]
pub struct CartPole {
    /// Position, velocity, angle, angular velocity: also the observation.
    state: [f64; 4],
}

impl Env for CartPole {
    fn spec(&self) -> EnvSpec {
        let bounds = [2.0 * TRACK_END, f64::INFINITY, 2.0 * FALLEN_ANGLE, f64::INFINITY].map(|bound| bound as f32);
        EnvSpec::new("cartpole", Space::symmetric(&bounds), Space::Discrete { count: 2 })
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.state = std::array::from_fn(|_| rng.random_range(-0.05..0.05));
        observation.write(&self.state.map(|value| value as f32))
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let force = [-PUSH, PUSH][action.choice(2)?];
        let [_, velocity, angle, spin] = self.state;
        let (sin, cos) = angle.sin_cos();
        let moment = POLE_MASS * HALF_POLE_LENGTH;
        let drive = (force + moment * spin * spin * sin) / TOTAL_MASS;
        let inertia = HALF_POLE_LENGTH * (4.0 / 3.0 - POLE_MASS * cos * cos / TOTAL_MASS);
        let spin_rate = (GRAVITY * sin - cos * drive) / inertia;
        let acceleration = drive - moment * spin_rate * cos / TOTAL_MASS;
        for (value, rate) in self.state.iter_mut().zip([velocity, acceleration, spin, spin_rate]) {
            *value += SECONDS_PER_STEP * rate;
        }
        observation.write(&self.state.map(|value| value as f32))?;
        let [position, _, angle, _] = self.state;
        Ok(Step::new(1.0).terminated_if(position.abs() > TRACK_END || angle.abs() > FALLEN_ANGLE))
    }

    fn picture(&self) -> Option<Picture> {
        let [position, _, angle, _] = self.state;
        let hinge = [position, 0.0];
        let rods = [
            Rod { ends: [[-TRACK_END, -0.16], [TRACK_END, -0.16]], radius: 0.02, colour: GREY },
            Rod { ends: [[position - 0.15, -0.02], [position + 0.15, -0.02]], radius: 0.12, colour: INK },
            Rod { ends: [hinge, tip(hinge, 2.0 * HALF_POLE_LENGTH, angle)], radius: 0.04, colour: ORANGE },
        ];
        Some(rendering::rods([-2.7, -0.5], [2.7, 1.4], SECONDS_PER_STEP, &rods))
    }
}

impl Stateful for CartPole {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("cartpole", 1)?;
        state.value(&self.state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("cartpole", 1)?;
        self.state = state.value()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::Rollout;

    #[test]
    fn it_falls_as_gymnasiums_does() {
        let mut step = 0;
        let rollout = Rollout::of(CartPole { state: [0.01, -0.02, 0.03, 0.04] }, 500, |_| {
            step += 1;
            i64::from(step % 3 == 1)
        });
        rollout.assert_is(15, 15.0, &[-0.09486384, -1.00949, 0.2183033, 1.846706]);
    }
}
