//! A game, with its random stream and its observation.

use rlburn_atari::{Atari, AtariConfig};
use rlburn_core::{Array, Env, Result, Rng, Seed, StateReader, StateWriter, Stateful, Step, Values};

pub(crate) struct Player {
    pub(crate) env: Atari,
    pub(crate) rng: Rng,
    pub(crate) frames: Array,
}

impl Player {
    pub(crate) fn new(config: &AtariConfig, game: &str, seed: u64) -> Self {
        let mut player = Self::before_reset(config, game, seed);
        player.reset().unwrap();
        player
    }

    pub(crate) fn before_reset(config: &AtariConfig, game: &str, seed: u64) -> Self {
        let env = config.init(game).unwrap();
        let frames = env.spec().observation.zeros(1);
        Self { env, rng: Seed::new(seed).rng(), frames }
    }

    pub(crate) fn act(&mut self, action: i64) -> Step {
        self.env.step(Values::new(&[action]), &mut self.rng, self.frames.item_mut(0)).unwrap()
    }

    pub(crate) fn act_at_random(&mut self) -> Step {
        let mut action = self.env.spec().action.zeros(1);
        self.env.spec().action.sample(&mut self.rng, action.item_mut(0)).unwrap();
        self.act(action.values().as_slice().unwrap()[0])
    }

    pub(crate) fn play_to_the_end(&mut self) -> Vec<Step> {
        let mut steps = vec![self.act_at_random()];
        while !steps[steps.len() - 1].needs_reset() {
            steps.push(self.act_at_random());
        }
        steps
    }

    pub(crate) fn frame(&self, index: usize) -> &[u8] {
        let size: usize = self.frames.shape()[1..].iter().product();
        &self.frames.values().as_bytes()[index * size..][..size]
    }

    pub(crate) fn saved(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.env.save(&mut StateWriter::new(&mut bytes)).unwrap();
        bytes
    }

    pub(crate) fn restore(&mut self, mut saved: &[u8]) -> Result<()> {
        self.env.restore(&mut StateReader::new(&mut saved))
    }

    pub(crate) fn reset(&mut self) -> Result<()> {
        self.env.reset(&mut self.rng, self.frames.item_mut(0))
    }
}
