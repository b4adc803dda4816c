//! An environment that costs nothing, to check other parts with.

use rlburn_core::{ColumnWriter, Env, EnvSpec, Result, Rng, Stateful, Step, Values, ValuesMut};

/// An environment in which nothing happens.
pub(super) struct Blank(pub(super) EnvSpec);

impl Env for Blank {
    fn spec(&self) -> EnvSpec {
        self.0.clone()
    }

    fn reset(&mut self, _: &mut Rng, _: ValuesMut<'_>) -> Result<()> {
        Ok(())
    }

    fn step(&mut self, _: Values<'_>, _: &mut Rng, _: ValuesMut<'_>) -> Result<Step> {
        Ok(Step::new(0.0))
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        for (name, space) in &self.0.parts {
            columns.part_values(name, space.zeros(1).values())?;
        }
        if self.0.has_action_mask { columns.action_mask(vec![true; self.0.action.choices().sum()]) } else { Ok(()) }
    }
}

impl Stateful for Blank {}
