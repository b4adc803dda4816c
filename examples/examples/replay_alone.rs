//! Prioritized replay by itself, under a table of Q-values. It needs only `rlburn-core` and `rlburn-replay`, and no
//! burn.

use rand::RngExt;
use rlburn_core::{End, EnvSpec, Seed, Space, Transition, Values};
use rlburn_replay::{ReplayConfig, Returns};

const CELLS: usize = 6;

fn main() -> anyhow::Result<()> {
    let (seed, cells) = (Seed::new(0), Space::Discrete { count: CELLS });
    let spec = EnvSpec::new("corridor", cells, Space::Discrete { count: 2 });
    let mut replay =
        ReplayConfig::default().size(1_000).prioritized(true).init(&spec, 1, Returns::new(0.9, 1), seed)?;

    // A random walk. Reaching the last cell pays 1, and ends the episode.
    let (mut rng, mut cell) = (seed.derive("walk").rng(), 0i64);
    for _ in 0..1_000 {
        let action = rng.random_range(0..2i64);
        let next = (cell + 2 * action - 1).max(0);
        let has_arrived = next == CELLS as i64 - 1;
        let (before, action, after, end) = ([cell], [action], [next], has_arrived.then_some(End::Terminated));
        let [before, action, after] = [&before, &action, &after].map(|own| Values::new(own));
        replay.push(0, Transition::new(before, action, has_arrived.into(), end, after))?;
        cell = if has_arrived { 0 } else { next };
    }

    let mut q = [[0f32; 2]; CELLS];
    let best = |values: [f32; 2]| values[0].max(values[1]);
    for _ in 0..1_000 {
        let (batch, mut errors) = (replay.sample(16, 0)?, Vec::new());
        for item in 0..16 {
            let (cell, action) = (batch.observation.item(item).choice(CELLS)?, batch.action.item(item).choice(2)?);
            // After a termination the discount is 0, so there is no done flag to forget.
            let next_value = best(q[batch.next_observation.item(item).choice(CELLS)?]);
            let error = batch.reward[item] + batch.discount[item] * next_value - q[cell][action];
            q[cell][action] += batch.weight[item] * error;
            errors.push(error.abs());
        }
        let ids = batch.ids.clone();
        replay.set_priorities(&ids, &errors)?;
    }
    println!("value of the first cell {:.4}", best(q[0]));
    Ok(())
}
