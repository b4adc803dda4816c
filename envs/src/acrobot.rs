//! Two hanging links, with a motor only between them (Sutton 1996).

use std::f64::consts::{PI, TAU};

use rand::RngExt;
use rlburn_core::{
    Env, EnvSpec, Picture, Result, Rng, Space, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
};

use crate::rendering::{self, BLUE, GREY, INK, ORANGE, Rod, tip};

const GRAVITY: f64 = 9.8;
const SECONDS_PER_STEP: f64 = 0.2;
const TOP_SPINS: [f64; 2] = [4.0 * PI, 9.0 * PI];

/// Apply a torque of −1 (0), 0 (1) or 1 (2). Each step costs 1, until the tip swings one link above the pivot.
///
/// The observation is `(cos θ₁, sin θ₁, cos θ₂, sin θ₂, θ̇₁, θ̇₂)`.
#[derive(Clone, Debug, Default)]
pub struct Acrobot {
    /// θ₁ from hanging down, θ₂ from the first link, θ̇₁ and θ̇₂.
    state: [f64; 4],
}

/// The state's derivative, in the form of Sutton and Barto's book. Each link has mass 1, length 1 and moment of inertia
/// 1, with its centre of mass halfway along.
fn rates([first, second, first_spin, second_spin]: [f64; 4], torque: f64) -> [f64; 4] {
    let (sin, cos) = second.sin_cos();
    // The mass matrix is [[whole, coupling], [coupling, outer]].
    let (whole, coupling, outer) = (3.5 + cos, 1.25 + 0.5 * cos, 1.25);
    let outer_weight = 0.5 * GRAVITY * (first + second).sin();
    let first_load = 1.5 * GRAVITY * first.sin() + outer_weight - sin * second_spin * (0.5 * second_spin + first_spin);
    let second_load = outer_weight + 0.5 * sin * first_spin * first_spin;
    let second_rate = (torque - second_load + coupling / whole * first_load) / (outer - coupling * coupling / whole);
    [first_spin, second_spin, -(coupling * second_rate + first_load) / whole, second_rate]
}

/// One step of the classical Runge-Kutta method.
fn integrate(state: [f64; 4], torque: f64) -> [f64; 4] {
    let moved =
        |rate: [f64; 4], fraction: f64| std::array::from_fn(|i| state[i] + fraction * SECONDS_PER_STEP * rate[i]);
    let k1 = rates(state, torque);
    let k2 = rates(moved(k1, 0.5), torque);
    let k3 = rates(moved(k2, 0.5), torque);
    let k4 = rates(moved(k3, 1.0), torque);
    moved(std::array::from_fn(|i| k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]), 1.0 / 6.0)
}

impl Acrobot {
    fn observe(&self, observation: ValuesMut<'_>) -> Result<()> {
        let [first, second, first_spin, second_spin] = self.state;
        let values = [first.cos(), first.sin(), second.cos(), second.sin(), first_spin, second_spin];
        observation.write(&values.map(|value| value as f32))
    }
}

impl Env for Acrobot {
    fn spec(&self) -> EnvSpec {
        let bounds = [1.0, 1.0, 1.0, 1.0, TOP_SPINS[0] as f32, TOP_SPINS[1] as f32];
        EnvSpec::new("acrobot", Space::symmetric(&bounds), Space::Discrete { count: 3 })
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.state = std::array::from_fn(|_| rng.random_range(-0.1..0.1));
        self.observe(observation)
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let [first, second, first_spin, second_spin] = integrate(self.state, [-1.0, 0.0, 1.0][action.choice(3)?]);
        let wrap = |angle: f64| (angle + PI).rem_euclid(TAU) - PI;
        let limit = |spin: f64, top: f64| spin.clamp(-top, top);
        self.state = [wrap(first), wrap(second), limit(first_spin, TOP_SPINS[0]), limit(second_spin, TOP_SPINS[1])];
        self.observe(observation)?;
        let high_enough = -first.cos() - (first + second).cos() > 1.0;
        Ok(Step::new(if high_enough { 0.0 } else { -1.0 }).terminated_if(high_enough))
    }

    fn picture(&self) -> Option<Picture> {
        let ([first, second, ..], pivot) = (self.state, [0.0, 0.0]);
        let elbow = tip(pivot, 1.0, PI - first);
        let rods = [
            Rod { ends: [[-2.2, 1.0], [2.2, 1.0]], radius: 0.015, colour: GREY },
            Rod { ends: [pivot, elbow], radius: 0.08, colour: BLUE },
            Rod { ends: [elbow, tip(elbow, 1.0, PI - first - second)], radius: 0.08, colour: ORANGE },
            Rod::dot(pivot, 0.05, INK),
        ];
        Some(rendering::rods([-2.2, -2.2], [2.2, 2.2], SECONDS_PER_STEP, &rods))
    }
}

impl Stateful for Acrobot {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("acrobot", 1)?;
        state.value(&self.state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("acrobot", 1)?;
        self.state = state.value()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::Rollout;

    #[test]
    fn it_swings_up_as_gymnasiums_does() {
        let pump = |env: &Acrobot| if env.state[3] > 0.0 { 2i64 } else { 0 };
        let rollout = Rollout::of(Acrobot { state: [0.05, -0.02, 0.03, 0.04] }, 500, pump);
        rollout.assert_is(74, -73.0, &[-0.3859363, -0.9225254, -0.4483893, -0.8938383, -1.879806, 3.619082]);
    }
}
