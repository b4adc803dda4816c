//! A binary of your own: all of `rlburn`'s commands, with one more environment, loss and preset.
//!
//! ```text
//! cargo run --release --example own_command -- train corridor-advantage --set env.length=8 --out runs/corridor
//! cargo run --release --example own_command -- eval runs/corridor --video corridor.gif
//! ```

use std::process::ExitCode;

use rlburn::core::Picture;
use rlburn::prelude::*;

settings! {
    /// The table `[env]`.
    struct CorridorConfig {
        /// Steps from end to end.
        length: usize = 5,
    }
}

/// Walk left (0) or right (1). Each step costs 1, until the right end.
struct Corridor {
    length: usize,
    cell: usize,
}

impl Env for Corridor {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("corridor", Space::Discrete { count: self.length + 1 }, Space::Discrete { count: 2 })
    }

    fn reset(&mut self, _: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.cell = 0;
        observation.write(&[0i64])
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        self.cell = [self.cell.saturating_sub(1), self.cell + 1][action.choice(2)?];
        observation.write(&[self.cell as i64])?;
        Ok(Step::new(-1.0).terminated_if(self.cell == self.length))
    }

    /// For `eval --video`.
    fn picture(&self) -> Option<Picture> {
        let colour_at = |column, _| if column / 20 == self.cell { [0, 114, 178] } else { [240; 3] };
        Some(Picture::new(20 * (self.length as u16 + 1), 20, 0.3, colour_at))
    }
}

impl Stateful for Corridor {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&self.cell)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.value().map(|cell| self.cell = cell)
    }
}

settings! {
    /// Advantage learning (Bellemare et al. 2016): DQN's target, less `α · (max Q̄(s, ·) − Q̄(s, a))`.
    struct Advantage {
        /// α, which is `algo.gap_weight`.
        gap_weight: f32 = 0.5,
    }
}

/// Replay, priorities, n-step returns, clipping, target updates and checkpoints come with this.
impl Loss<DqnAgent<QModel>> for Advantage {
    fn losses(&self, agent: &mut DqnAgent<QModel>, batch: &Minibatch) -> Losses {
        let now = agent.target(&batch.observation).q;
        let next = agent.target(&batch.next_observation).q;
        let gap = now.clone().max_dim(1) - batch.of_action(now);
        let target = batch.target(next.max_dim(1)) - gap * self.gap_weight;
        huber(target - batch.of_action(agent.forward(&batch.observation).q), 1.0)
    }
}

const PRESET: &str = r#"# Advantage learning in a corridor.
run = { steps = 10_000, log_every = 1_000 }
env = { id = "corridor" }
model = { hidden_sizes = [32] }
agent = { epsilon = 0.5, eval_epsilon = 0 }
algo = { name = "advantage", warmup_steps = 500, target_period_updates = 50 }
replay = { size = 10_000 }
optimizer = { learning_rate = 3e-3 }
"#;

fn main() -> ExitCode {
    let corridor = |&CorridorConfig { length }: &CorridorConfig| {
        within("env.length", length, 1..=100)?;
        TimeLimit::new(Corridor { length, cell: 0 }, 200)
    };
    let advantage = |loss: &Advantage| within("algo.gap_weight", loss.gap_weight, 0.0..1.0).map(|()| loss.clone());
    let registry = Registry::new().with_env("corridor", corridor).with_off_policy("advantage", advantage);
    rlburn_cli::Program::from(registry.with_preset("corridor-advantage", PRESET)).main()
}
