//! Environments that are small enough to solve on paper.

use rlburn_core::{Env, EnvSpec, Result, Rng, Space, Stateful, Step, Values, ValuesMut};

/// From a cell and an action to the next cell and the step.
type Rule = fn(usize, usize, &mut Rng) -> (usize, Step);

/// Cells 0, 1, …, shown as an index or as a lit pixel. An index is shown modulo the count, so higher cells are hidden.
pub(crate) struct Cells {
    count: usize,
    as_image: bool,
    cell: usize,
    rule: Rule,
}

impl Cells {
    pub(crate) fn new(count: usize, rule: Rule) -> Self {
        Self { count, as_image: false, cell: 0, rule }
    }

    /// Action 0 leaves with 0.3. Action 1 walks on, and leaves the third cell with 1.
    pub(crate) fn corridor(as_image: bool) -> Self {
        let rule: Rule = |cell, action, _| match (cell, action) {
            (_, 0) => (0, Step::new(0.3).terminated_if(true)),
            (2, _) => (0, Step::new(1.0).terminated_if(true)),
            _ => (cell + 1, Step::new(0.0)),
        };
        Self { as_image, ..Self::new(3, rule) }
    }

    pub(crate) fn show(&self, cell: usize, observation: ValuesMut<'_>) -> Result<()> {
        if self.as_image {
            observation.write(&Vec::from_iter((0..4 * self.count).map(|pixel| if pixel == cell { 200u8 } else { 60 })))
        } else {
            observation.write(&[(cell % self.count) as i64])
        }
    }
}

impl Stateful for Cells {}

impl Env for Cells {
    fn spec(&self) -> EnvSpec {
        let image = Space::Image { frames: 1, channels: 1, height: 4, width: self.count };
        let observation = if self.as_image { image } else { Space::Discrete { count: self.count } };
        EnvSpec::new("cells", observation, Space::Discrete { count: 2 })
    }

    fn reset(&mut self, _: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.cell = 0;
        self.show(0, observation)
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let (cell, step) = (self.rule)(self.cell, action.choice(2)?, rng);
        self.cell = cell;
        self.show(cell, observation).map(|()| step)
    }
}

/// One step, in which a dial is set from 10 to 30. The further from `BEST`, the more it costs.
pub(crate) struct Dial;

impl Dial {
    pub(crate) const BEST: f64 = 24.0;
}

impl Stateful for Dial {}

impl Env for Dial {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("dial", Space::Discrete { count: 1 }, Space::Continuous { low: vec![10.0], high: vec![30.0] })
    }

    fn reset(&mut self, _: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        observation.write(&[0i64])
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, _: ValuesMut<'_>) -> Result<Step> {
        let setting = action.as_slice::<f32>()?[0];
        assert!((10.0..=30.0).contains(&setting));
        Ok(Step::new(-((setting - Self::BEST as f32) / 5.0).powi(2)).terminated_if(true))
    }
}
