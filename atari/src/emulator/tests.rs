//! Our processor and drawing, in step with ALE's own.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rlburn_core::{Rng, Seed};

use super::*;
use crate::games;

struct Pair {
    original: Emulator,
    ours: Emulator,
}

impl Pair {
    fn new(game: &str) -> Self {
        let (game, rom) = games::find(game).unwrap();
        Self { original: Emulator::original(game, rom).unwrap(), ours: Emulator::new(game, rom).unwrap() }
    }

    fn reset(&mut self) {
        self.original.reset().unwrap();
        self.ours.reset().unwrap();
    }

    fn plays_alike(&mut self, action: u8) -> bool {
        let [original, ours] = [&mut self.original, &mut self.ours]
            .map(|emulator| (emulator.act(action).unwrap(), emulator.lives(), emulator.game_over(), emulator.screen()));
        original == ours
    }

    fn is_in_one_state(&self) -> bool {
        self.original.snapshot().unwrap() == self.ours.snapshot().unwrap()
    }

    /// Puts 6502 code at the start of RAM, and points the processor at it.
    fn start_program(&mut self, code: &[u8]) {
        let mut snapshot = self.original.snapshot().unwrap();
        let mut set_words = |chip: &[u8], first: usize, bytes: &[u8]| {
            let start = snapshot.windows(chip.len()).rposition(|name| name == chip).unwrap() + chip.len();
            let words = snapshot[start..].as_chunks_mut::<4>().0;
            words[first..].iter_mut().zip(bytes).for_each(|(word, &byte)| *word = [byte, 0, 0, 0]);
        };
        set_words(b"M6532", 1, code);
        set_words(b"M6502Low", 5, &[RAM]);
        self.original.load(&snapshot).unwrap();
        self.ours.load(&snapshot).unwrap();
    }
}

const RAM: u8 = 0x80;
/// The registers that show the players, the missiles and the ball.
const OBJECTS: std::ops::RangeInclusive<u8> = 0x1b..=0x1f;

/// `RLBURN_FUZZ_ROUNDS` makes the tests longer.
fn rounds() -> u64 {
    std::env::var("RLBURN_FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap())
}

#[test]
fn every_game_has_the_same_screens_and_state() {
    let mut rng = Seed::new(rounds()).rng();
    for game in games::games() {
        let mut pair = Pair::new(game);
        pair.reset();
        for step in 0..rounds() {
            let action = rng.random_range(0..ACTION_NAMES.len() as u8);
            assert!((0..2).all(|_| pair.plays_alike(action)), "{game}, step {step}");
            if pair.ours.game_over() {
                pair.reset();
            }
        }
        assert!(pair.is_in_one_state(), "{game}");
    }
}

/// A loop that writes to the video chip, draws with what it reads of collisions, and waits for the timer.
fn random_program(rng: &mut Rng) -> Vec<u8> {
    let [load, read_chip, store_to_chip, store, jump] = [0xa9, 0xa5, 0x85, 0x8d, 0x4c];
    let timer_reads = [0xad, 0xae, 0xac, 0x2c];
    let branches = [0x10, 0x30, 0xd0, 0xf0];
    let mut code = Vec::new();
    while code.len() < 110 {
        // The first register would end the frame at any pixel.
        let register = rng.random_range(1..0x2d);
        match rng.random_range(0..60) {
            0 => {
                code.extend([load, rng.random_range(0..40), store, rng.random_range(0x94..=0x96), 0x02]);
                code.extend([*timer_reads.choose(rng).unwrap(), rng.random_range(0x84..=0x87), 0x02]);
                code.extend([*branches.choose(rng).unwrap(), -5i8 as u8]);
            }
            1..10 => code.extend([read_chip, rng.random_range(0..0x10), store_to_chip, register]),
            // Objects are often to be off, since ALE has rules for those that are alone.
            10..40 if OBJECTS.contains(&register) => code.extend([load, 0, store_to_chip, register]),
            _ => code.extend([load, rng.random(), store_to_chip, register]),
        }
    }
    code.extend([jump, RAM, 0x00]);
    code
}

#[test]
fn random_programs_have_the_same_screens_and_state() {
    let mut rng = Seed::new(rounds()).rng();
    // The second is made for PAL.
    for game in ["pong", "air_raid"] {
        let mut pair = Pair::new(game);
        for round in 0..rounds() {
            pair.start_program(&random_program(&mut rng));
            assert!((0..3).all(|_| pair.plays_alike(NOOP)), "{game}, round {round}");
            assert!(pair.is_in_one_state(), "{game}, round {round}");
            if pair.ours.game_over() {
                pair = Pair::new(game);
            }
        }
    }
}
