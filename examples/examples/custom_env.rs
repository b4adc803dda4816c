//! An environment of your own, which DQN learns in seconds: move a basket under a falling ball.

use rlburn::prelude::*;

settings! {
    /// The table `[env]`.
    struct CatchConfig {
        /// The steps that the ball takes to fall.
        height: i32 = 5,
    }
}

/// A catch scores 1, and a miss −1.
struct Catch {
    start_height: i32,
    height: i32,
    /// From the basket to the ball, in columns.
    offset: i32,
}

impl Catch {
    fn new(config: &CatchConfig) -> Result<Self> {
        within("env.height", config.height, 2..=20)?;
        Ok(Self { start_height: config.height, height: 0, offset: 0 })
    }

    fn observe(&self, observation: ValuesMut<'_>) -> Result<()> {
        observation.write(&[self.offset as f32, self.height as f32])
    }
}

impl Env for Catch {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("catch", Space::symmetric(&[40.0, 20.0]), Space::Discrete { count: 3 })
    }

    /// Sample only from `rng`, and the run's seed decides every episode.
    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.height = self.start_height;
        self.offset = rng.random_range(1 - self.height..self.height);
        self.observe(observation)
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        if self.height == 0 {
            return Err(Error::Failed("the ball has landed already".into()));
        }
        self.offset += [1, 0, -1][action.choice(3)?];
        self.height -= 1;
        self.observe(observation)?;
        Ok(match self.height {
            0 => Step::new(if self.offset == 0 { 1.0 } else { -1.0 }).terminated_if(true),
            _ => Step::new(0.0),
        })
    }
}

/// With these, a run resumes exactly. With an empty `impl`, its episodes would start again.
impl Stateful for Catch {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&(self.offset, self.height))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        (self.offset, self.height) = state.value()?;
        Ok(())
    }
}

fn main() -> Result<()> {
    let registry = Registry::new().with_env("catch", Catch::new);
    let experiment = registry.preset("cartpole-dqn")?.env("catch").set("run.steps", 20_000)?.set("algo.n_step", 1)?;
    experiment.train("runs/catch")?;
    println!("mean score {}", experiment.evaluate("runs/catch")?.mean_score());
    Ok(())
}
