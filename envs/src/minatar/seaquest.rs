//! Seaquest: shoot fish and submarines, at 1 each, and bring divers to the surface before the oxygen runs out.
//!
//! Surfacing with no diver ends the game. With one to five it costs a diver, and with six it pays for the oxygen that
//! is left. Each time, enemies come faster.

use rand::RngExt;
use rlburn_core::{Rng, Step};
use serde::{Deserialize, Serialize};

use super::{Action, Countdown, EDGE, Game, Mover};
use crate::planes::Planes;

const FULL_OXYGEN: i32 = 200;
const MAX_DIVERS: i32 = 6;
const RELOAD_STEPS: u32 = 5;
const STEPS_BETWEEN_DIVERS: u32 = 30;
const DIVER_PAUSE: u32 = 5;
const TORPEDO_PAUSE: u32 = 10;

/// The planes are the player's bow and stern, its shots, trails, torpedoes, fish, submarines, the gauges of oxygen and
/// of divers aboard, and divers.
#[derive(Serialize, Deserialize)]
pub(super) struct Seaquest {
    player: Mover,
    is_submerged: bool,
    oxygen: i32,
    divers_aboard: i32,
    /// The times that it has surfaced.
    level: u32,
    shots: Vec<Mover>,
    torpedoes: Vec<Mover>,
    enemies: Vec<Enemy>,
    divers: Vec<(Mover, Countdown)>,
    until_enemy: Countdown,
    until_diver: Countdown,
    until_loaded: Countdown,
}

#[derive(Serialize, Deserialize)]
struct Enemy {
    body: Mover,
    until_move: Countdown,
    /// A fish has none.
    until_torpedo: Option<Countdown>,
}

impl Seaquest {
    fn enemy_pause(&self) -> u32 {
        5u32.saturating_sub(self.level / 2).max(2)
    }

    fn let_enter(&mut self, rng: &mut Rng) {
        let entering = |rng: &mut Rng| Mover::entering(rng.random_range(1..EDGE), rng);
        if self.until_enemy.restart_if_over(20u32.saturating_sub(self.level).max(1)) {
            let (body, until_torpedo) = (entering(rng), rng.random_ratio(1, 3).then_some(Countdown(TORPEDO_PAUSE)));
            // No two meet head on.
            if self
                .enemies
                .iter()
                .all(|other| other.body.place[1] != body.place[1] || other.body.heading == body.heading)
            {
                self.enemies.push(Enemy { body, until_move: Countdown(self.enemy_pause()), until_torpedo });
            }
        }
        if self.until_diver.restart_if_over(STEPS_BETWEEN_DIVERS) {
            self.divers.push((entering(rng), Countdown(DIVER_PAUSE)));
        }
    }

    /// Removes each enemy that a shot is on, with that shot, and counts them.
    fn sink(&mut self) -> usize {
        let shots = &mut self.shots;
        let mut is_hit =
            |enemy: &Enemy| shots.iter().position(|shot| shot.place == enemy.body.place).map(|shot| shots.remove(shot));
        self.enemies.extract_if(.., |enemy| is_hit(enemy).is_some()).count()
    }

    fn rescue(&mut self) {
        let met = self.divers.extract_if(.., |(diver, _)| diver.place == self.player.place);
        self.divers_aboard += met.take((MAX_DIVERS - self.divers_aboard) as usize).count() as i32;
    }

    fn is_struck(&self) -> bool {
        self.enemies
            .iter()
            .map(|enemy| &enemy.body)
            .chain(&self.torpedoes)
            .any(|other| other.place == self.player.place)
    }

    fn move_the_others(&mut self) {
        let (pause, torpedoes) = (self.enemy_pause(), &mut self.torpedoes);
        self.divers.retain_mut(|(diver, until_move)| !until_move.fires_after(DIVER_PAUSE) || diver.advance());
        self.enemies.retain_mut(|Enemy { body, until_move, until_torpedo }| {
            let is_on_screen = !until_move.fires_after(pause) || body.advance();
            torpedoes
                .extend(until_torpedo.as_mut().is_some_and(|until| until.fires_after(TORPEDO_PAUSE)).then_some(*body));
            is_on_screen
        });
        torpedoes.retain_mut(Mover::advance);
    }

    /// Gives the reward for coming up, or nothing if that ends the game.
    fn breathe(&mut self) -> Option<i32> {
        let was_submerged = std::mem::replace(&mut self.is_submerged, self.player.place[1] > 0);
        self.oxygen -= i32::from(self.is_submerged);
        if self.is_submerged || !was_submerged {
            return Some(0);
        }
        let (aboard, oxygen) = (self.divers_aboard, std::mem::replace(&mut self.oxygen, FULL_OXYGEN));
        (self.divers_aboard, self.level) =
            (if aboard == MAX_DIVERS { 0 } else { (aboard - 1).max(0) }, self.level.saturating_add(1));
        (aboard > 0).then_some(if aboard == MAX_DIVERS { 10 * oxygen / FULL_OXYGEN } else { 0 })
    }
}

impl Game for Seaquest {
    const PLANES: usize = 10;

    fn start(_: &mut Rng) -> Self {
        Self {
            player: Mover { place: [5, 0], heading: -1 },
            is_submerged: false,
            oxygen: FULL_OXYGEN,
            divers_aboard: 0,
            level: 0,
            shots: Vec::new(),
            torpedoes: Vec::new(),
            enemies: Vec::new(),
            divers: Vec::new(),
            until_enemy: Countdown(20),
            until_diver: Countdown(STEPS_BETWEEN_DIVERS),
            until_loaded: Countdown(0),
        }
    }

    fn play(&mut self, action: Action, rng: &mut Rng) -> Step {
        self.let_enter(rng);
        match action {
            Action::Fire if self.until_loaded.restart_if_over(RELOAD_STEPS) => self.shots.push(self.player),
            Action::Left => self.player.heading = -1,
            Action::Right => self.player.heading = 1,
            _ => {}
        }
        self.player.place = action.moves(self.player.place, [0, EDGE - 1]);
        self.shots.retain_mut(Mover::advance);
        let (mut sunk, mut is_lost) = (self.sink(), self.oxygen <= 0);
        self.rescue();
        is_lost |= self.is_struck();

        self.move_the_others();
        self.rescue();
        is_lost |= self.is_struck();
        sunk += self.sink();
        [&mut self.until_enemy, &mut self.until_diver, &mut self.until_loaded].into_iter().for_each(Countdown::tick);
        let bonus = self.breathe();
        Step::new(sunk as f32 + bonus.unwrap_or(0) as f32).terminated_if(is_lost || bonus.is_none())
    }

    fn render(&self, planes: &mut Planes<'_>) {
        planes.light(0, self.player.place);
        planes.light(1, self.player.behind());
        self.shots.iter().for_each(|shot| planes.light(2, shot.place));
        self.torpedoes.iter().for_each(|torpedo| planes.light(4, torpedo.place));
        let enemies = self.enemies.iter().map(|enemy| (if enemy.until_torpedo.is_some() { 6 } else { 5 }, enemy.body));
        for (plane, body) in enemies.chain(self.divers.iter().map(|&(diver, _)| (9, diver))) {
            planes.light(plane, body.place);
            planes.light(3, body.behind());
        }
        (0..10 * self.oxygen / FULL_OXYGEN).for_each(|x| planes.light(7, [x, EDGE]));
        (EDGE - self.divers_aboard..EDGE).for_each(|x| planes.light(8, [x, EDGE]));
    }
}
