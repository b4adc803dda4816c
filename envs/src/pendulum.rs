//! A pendulum to be swung up and held there.

use std::f64::consts::{PI, TAU};

use rand::RngExt;
use rlburn_core::{
    Env, EnvSpec, Error, Picture, Result, Rng, Space, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
};

use crate::rendering::{self, INK, ORANGE, Rod, tip};

const GRAVITY: f64 = 10.0;
const TOP_TORQUE: f64 = 2.0;
const TOP_SPIN: f64 = 8.0;
const SECONDS_PER_STEP: f64 = 0.05;

/// Apply a torque within ±2. Each step costs `θ² + 0.1·θ̇² + 0.001·torque²`, with θ measured from upright.
///
/// The observation is `(cos θ, sin θ, θ̇)`. The episode never terminates.
#[derive(Clone, Debug, Default)]
pub struct Pendulum {
    /// θ and θ̇.
    state: [f64; 2],
}

impl Pendulum {
    fn observe(&self, observation: ValuesMut<'_>) -> Result<()> {
        let [angle, spin] = self.state;
        observation.write(&[angle.cos(), angle.sin(), spin].map(|value| value as f32))
    }
}

impl Env for Pendulum {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("pendulum", Space::symmetric(&[1.0, 1.0, TOP_SPIN as f32]), Space::symmetric(&[TOP_TORQUE as f32]))
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.state = [rng.random_range(-PI..PI), rng.random_range(-1.0..1.0)];
        self.observe(observation)
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let torque = match *action.as_slice::<f32>()? {
            [torque] if !torque.is_nan() => f64::from(torque).clamp(-TOP_TORQUE, TOP_TORQUE),
            ref other => return Err(Error::Invalid(format!("the action must be one torque, but is {other:?}"))),
        };
        let [angle, spin] = self.state;
        let from_upright = (angle + PI).rem_euclid(TAU) - PI;
        let cost = from_upright.powi(2) + 0.1 * spin.powi(2) + 0.001 * torque.powi(2);
        // A uniform rod of mass 1 and length 1, so its moment of inertia is 1/3.
        let spin_rate = 3.0 * (GRAVITY / 2.0 * angle.sin() + torque);
        let spin = (spin + SECONDS_PER_STEP * spin_rate).clamp(-TOP_SPIN, TOP_SPIN);
        self.state = [angle + SECONDS_PER_STEP * spin, spin];
        self.observe(observation)?;
        Ok(Step::new(-cost as f32))
    }

    fn picture(&self) -> Option<Picture> {
        let pivot = [0.0, 0.0];
        let rod = Rod { ends: [pivot, tip(pivot, 1.0, -self.state[0])], radius: 0.07, colour: ORANGE };
        Some(rendering::rods([-1.2, -1.2], [1.2, 1.2], SECONDS_PER_STEP, &[rod, Rod::dot(pivot, 0.04, INK)]))
    }
}

impl Stateful for Pendulum {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("pendulum", 1)?;
        state.value(&self.state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("pendulum", 1)?;
        self.state = state.value()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::Rollout;

    #[test]
    fn it_limits_torque_and_spin_as_gymnasiums_does() {
        let pump = |env: &Pendulum| if env.state[1] > 0.0 { 3f32 } else { -1.0 };
        let rollout = Rollout::of(Pendulum { state: [3.0, 0.5] }, 100, pump);
        rollout.assert_is(100, -758.846, &[-0.2215102, -0.975158, 7.574596]);
    }
}
