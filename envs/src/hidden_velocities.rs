//! Hiding part of what an environment shows.

use rlburn_core::{
    ColumnWriter, Env, EnvSpec, Error, Picture, Result, Rng, Space, StateReader, StateWriter, Stateful, Step, Values,
    ValuesMut,
};

use crate::Entry;

/// One of this crate's environments, showing its positions and angles but not their rates. Acting well then takes
/// memory.
#[derive(Clone, Debug)]
pub struct HiddenVelocities<E> {
    inner: E,
    /// The elements that are still shown.
    shown: &'static [usize],
    /// The inner environment's observation.
    whole: Vec<f32>,
}

impl<E: Env> HiddenVelocities<E> {
    /// Wraps `inner`.
    pub fn new(inner: E) -> Result<Self> {
        let spec = inner.spec();
        let (shown, whole) = (Entry::named(&spec.id)?.positions, vec![0.0; spec.observation.elements()]);
        if shown.is_empty() || spec.settings.contains_key(SETTING) {
            return Err(Error::Invalid(format!("this {} shows no velocities that could be hidden", spec.id)));
        }
        Ok(Self { inner, shown, whole })
    }

    fn pick(&self, whole: &[f32]) -> Vec<f32> {
        self.shown.iter().map(|&index| whole[index]).collect()
    }
}

const SETTING: &str = "hide_velocities";

impl<E: Env> Env for HiddenVelocities<E> {
    fn spec(&self) -> EnvSpec {
        let mut spec = self.inner.spec();
        if let Space::Continuous { low, high } = &spec.observation {
            spec.observation = Space::Continuous { low: self.pick(low), high: self.pick(high) };
        }
        spec.settings.insert(SETTING.into(), true.into());
        spec
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.inner.reset(rng, ValuesMut::new(&mut self.whole))?;
        observation.write(&self.pick(&self.whole))
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let step = self.inner.step(action, rng, ValuesMut::new(&mut self.whole))?;
        observation.write(&self.pick(&self.whole)).map(|()| step)
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        self.inner.write_columns(columns)
    }

    fn picture(&self) -> Option<Picture> {
        self.inner.picture()
    }
}

impl<E: Env> Stateful for HiddenVelocities<E> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.inner.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.inner.restore(state)
    }
}

#[cfg(test)]
mod tests {
    use rlburn_core::Seed;

    use super::*;

    #[test]
    fn cartpole_shows_only_its_position_and_angle() {
        let after_a_push = |env: &mut dyn Env| {
            let (mut rng, mut seen) = (Seed::new(0).rng(), vec![0f32; env.spec().observation.elements()]);
            env.reset(&mut rng, ValuesMut::new(&mut seen)).unwrap();
            env.step(Values::new(&[1i64]), &mut rng, ValuesMut::new(&mut seen)).unwrap();
            seen
        };
        let make = || crate::make("cartpole").unwrap();
        let whole = after_a_push(&mut make());
        assert_eq!(after_a_push(&mut HiddenVelocities::new(make()).unwrap()), [whole[0], whole[2]]);
    }
}
