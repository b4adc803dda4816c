//! Asterix: gather gold, at 1 a piece, and avoid enemies. Both come faster as the game goes on.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rlburn_core::{Rng, Step};
use serde::{Deserialize, Serialize};

use super::{Action, Countdown, Game, Mover};
use crate::planes::{Place, Planes};

const ROWS: [i32; 2] = [1, 8];
const STEPS_OF_A_LEVEL: u32 = 102;

/// The planes are the player, enemies, the trails of enemies and gold, and gold.
#[derive(Serialize, Deserialize)]
pub(super) struct Asterix {
    player: Place,
    /// Each with whether it is gold. No two share a row.
    things: Vec<(Mover, bool)>,
    until_entry: Countdown,
    until_move: Countdown,
    steps: u32,
}

impl Asterix {
    /// The steps between two entries, and between two moves.
    fn periods(&self) -> [u32; 2] {
        let level = self.steps / STEPS_OF_A_LEVEL;
        [10u32.saturating_sub(level).max(1), 5u32.saturating_sub(level / 2).max(1)]
    }

    /// Takes the gold that the player is on. Also says whether it is on an enemy.
    fn meet(&mut self) -> (usize, bool) {
        let gold = self.things.extract_if(.., |(thing, is_gold)| *is_gold && thing.place == self.player).count();
        (gold, self.things.iter().any(|(thing, _)| thing.place == self.player))
    }
}

impl Game for Asterix {
    const PLANES: usize = 4;

    fn start(_: &mut Rng) -> Self {
        Self { player: [5, 5], things: Vec::new(), until_entry: Countdown(10), until_move: Countdown(5), steps: 0 }
    }

    fn play(&mut self, action: Action, rng: &mut Rng) -> Step {
        let [entry_period, move_period] = self.periods();
        if self.until_entry.restart_if_over(entry_period) {
            let is_free = |row: &i32| self.things.iter().all(|(thing, _)| thing.place[1] != *row);
            let row = Vec::from_iter((ROWS[0]..=ROWS[1]).filter(is_free)).choose(rng).copied();
            self.things.extend(row.map(|row| (Mover::entering(row, rng), rng.random_ratio(1, 3))));
        }
        self.player = action.moves(self.player, ROWS);
        let before = self.meet();
        if self.until_move.restart_if_over(move_period) {
            self.things.retain_mut(|(thing, _)| thing.advance());
        }
        let after = self.meet();
        self.until_entry.tick();
        self.until_move.tick();
        self.steps = self.steps.saturating_add(1);
        Step::new((before.0 + after.0) as f32).terminated_if(before.1 || after.1)
    }

    fn render(&self, planes: &mut Planes<'_>) {
        planes.light(0, self.player);
        for &(thing, is_gold) in &self.things {
            planes.light(if is_gold { 3 } else { 1 }, thing.place);
            planes.light(2, thing.behind());
        }
    }
}
