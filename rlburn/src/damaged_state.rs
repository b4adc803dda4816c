//! Saved state of every algorithm, with damage that a checksum would not show.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::RngExt;
use rand::seq::IndexedRandom;
use rlburn_core::{Result, Rng, Seed, StateReader, StateWriter};

use crate::Registry;
use crate::machine::Machine;
use crate::recipe::Recipe;
use crate::run::Run;

/// For each preset. `RLBURN_FUZZ_CASES` asks for more.
const CASES: u64 = 150;

/// Small parts, whose rings have wrapped after a few batches.
const TINY: &str = "sampler.envs=2 sampler.horizon=4 sampler.workers=1 sampler.decorrelation_steps=5 env.step_limit=9 \
    eval.episodes=1 model.hidden_sizes=2 model.fc_size=2 model.lstm_size=2 model.atoms=3 replay.size=30 \
    algo.warmup_steps=16 algo.batch_size=4 algo.replay_ratio=2 algo.minibatches=2 algo.epochs=1 \
    algo.burn_in_steps=1 algo.sequence_steps=2 algo.state_interval=2";

const PRESETS: [(&str, &str); 19] = [
    ("cartpole-dqn", "run.asynchronous=true"),
    ("cartpole-c51", "replay.prioritized=true model.noisy=true"),
    ("cartpole-r2d1", "algo.n_step=2"),
    ("minatar-dqn", "env.id=minatar:seaquest model.channels=1 replay.compress=true"),
    ("minatar-dqn", "env.id=minatar:asterix model.channels=1"),
    ("minatar-dqn", "env.id=minatar:breakout model.channels=1"),
    ("minatar-dqn", "env.id=minatar:freeway model.channels=1"),
    ("minatar-dqn", "env.id=minatar:space_invaders model.channels=1"),
    ("doorkey-dqn", "model.channels=1 model.stop_conv_grad=true agent.store_latent=true"),
    ("doorkey-ceer", "model.channels=1 replay.size=6"),
    ("cartpole-averaged-dqn", ""),
    ("cartpole-sac-v", "agent.gumbel=true"),
    ("fourrooms-ioc", ""),
    ("pendulum-ppo", ""),
    ("cartpole-ppo-lstm", ""),
    ("tqc", "env.id=pendulum agent.quantiles=3"),
    ("td3", "env.id=pendulum"),
    ("cartpole-a3c", ""),
    ("cartpole-pqn", ""),
];

/// The blocks of a stream, without their lengths.
fn blocks_of(mut stream: &[u8]) -> Vec<Vec<u8>> {
    let mut state = StateReader::new(&mut stream);
    std::iter::from_fn(|| state.bytes().ok()).collect()
}

/// Changes a few blocks, and leaves the stream well formed so that the damage gets past the first checks.
fn damaged(mut blocks: Vec<Vec<u8>>, rng: &mut Rng) -> Vec<u8> {
    for _ in 0..rng.random_range(1..3) {
        let other = blocks.choose(rng).unwrap().clone();
        let chosen = rng.random_range(0..blocks.len());
        let block = &mut blocks[chosen];
        let place = rng.random_range(0..=block.len());
        let next = block.len().min(place + 1);
        match (rng.random_range(0..7), block.get(place).copied().unwrap_or(0)) {
            (0, _) => block.truncate(place),
            (1, _) => *block = other,
            // The largest count that there is, as a varint.
            (2, _) => drop(block.splice(place..next, [0xff; 9].into_iter().chain([1]))),
            (3, byte) => drop(block.splice(place..next, [byte.wrapping_add(1)])),
            (4, byte) => drop(block.splice(place..next, [byte.wrapping_sub(1)])),
            (5, _) => drop(block.splice(place..next, [0])),
            (_, _) => drop(block.splice(place..next, [rng.random()])),
        }
    }
    let mut stream = Vec::new();
    blocks.iter().for_each(|block| StateWriter::new(&mut stream).bytes(block).unwrap());
    stream
}

/// Restores `run`, and trains it for some batches.
fn go_on(run: &mut dyn Run, mut stream: &[u8]) -> Result<()> {
    run.restore(&mut StateReader::new(&mut stream))?;
    (0..4).try_for_each(|_| run.advance())
}

#[test]
fn any_state_is_refused_or_trained_on_and_none_panics() {
    let cases = std::env::var("RLBURN_FUZZ_CASES").map_or(CASES, |cases| cases.parse().unwrap());
    let mut panics = Vec::new();
    for (preset, changes) in PRESETS {
        let registry = Registry::new();
        let mut settings = registry.presets.settings(preset).unwrap();
        settings.offer(&format!("{TINY} run.log_every=64 {changes}")).unwrap();
        let recipe = Recipe::resolve(&registry, settings).unwrap();
        let build = || recipe.runner(&Machine::cpu().unwrap()).unwrap();
        let (mut run, mut whole) = (build(), Vec::new());
        (0..8).for_each(|_| run.advance().unwrap());
        run.save(&mut StateWriter::new(&mut whole)).unwrap();
        go_on(&mut *build(), &whole).unwrap();

        let blocks = blocks_of(&whole);
        let mut accepted = 0;
        for case in 0..cases {
            let stream = damaged(blocks.clone(), &mut Seed::new(case).rng());
            match catch_unwind(AssertUnwindSafe(|| go_on(&mut *build(), &stream))) {
                Ok(Ok(())) => accepted += 1,
                // A sampler makes an error of an environment's panic.
                Ok(Err(error)) if !error.to_string().contains("panicked") => {}
                _ => panics.push((preset, changes, case)),
            }
        }
        assert!(accepted > 0 && accepted < cases, "{preset}: {accepted}");
    }
    assert_eq!(panics, []);
}
