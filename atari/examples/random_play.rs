//! Plays a game at random and writes every step to standard output, for `benchmarks/gymnasium_check.py`.
//!
//! `random_play GAME STEPS...` plays one game for each number, to its end or for that many steps. The output is a line
//! with the actions' names, then a [`Record`] for each reset and each step.

use std::io::{self, BufWriter, Write};

use rand::RngExt;
use rlburn_atari::AtariConfig;
use rlburn_core::{Env, Seed, Values};

/// The action in the record of a reset.
const RESET: i64 = -1;

/// Written field by field, little-endian, with no padding.
struct Record<'a> {
    action: i64,
    reward: f32,
    lives: i32,
    game_over: bool,
    frame: &'a [u8],
}

impl Record<'_> {
    fn write(&self, output: &mut impl Write) -> io::Result<()> {
        output.write_all(&self.action.to_le_bytes())?;
        output.write_all(&self.reward.to_le_bytes())?;
        output.write_all(&self.lives.to_le_bytes())?;
        output.write_all(&[self.game_over.into()])?;
        output.write_all(self.frame)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let game = arguments.next().ok_or("usage: random_play GAME STEPS...")?;
    let config = AtariConfig::default().max_noops(0).frame_stack(1).clip_reward(false).step_limit(u64::MAX);
    let mut env = config.init(&game)?;
    let spec = env.spec();
    let mut rng = Seed::new(0).rng();
    let mut observation = spec.observation.zeros(1);
    let mut output = BufWriter::new(io::stdout().lock());
    writeln!(output, "{}", spec.action_names.join(" "))?;

    for max_steps in arguments {
        env.reset(&mut rng, observation.item_mut(0))?;
        let frame = observation.values().as_bytes();
        Record { action: RESET, reward: 0.0, lives: env.lives(), game_over: false, frame }.write(&mut output)?;
        for _ in 0..max_steps.parse::<u64>()? {
            let action = rng.random_range(0..spec.action_names.len() as i64);
            let step = env.step(Values::new(&[action]), &mut rng, observation.item_mut(0))?;
            let game_over = step.needs_reset();
            let frame = observation.values().as_bytes();
            Record { action, reward: step.reward, lives: env.lives(), game_over, frame }.write(&mut output)?;
            if game_over {
                break;
            }
        }
    }
    Ok(output.flush()?)
}
