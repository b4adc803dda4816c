//! The five games of MinAtar (Young and Tian 2019), on a grid of 10 × 10.

mod asterix;
mod breakout;
mod freeway;
mod seaquest;
mod space_invaders;

use rand::RngExt;
use rlburn_core::settings::{to_table, within};
use rlburn_core::{
    Env, EnvSpec, Error, Picture, Result, Rng, Seed, Space, StateReader, StateWriter, Stateful, Step, Values,
    ValuesMut, settings,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::planes::{Place, Planes};
use crate::rendering::{self, BLUE, GREEN, GREY, INK, ORANGE, PAPER, PINK, RED, SKY, YELLOW};

/// The last row and column.
const EDGE: i32 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Action {
    Wait,
    Left,
    Up,
    Right,
    Down,
    Fire,
}

const ACTIONS: [Action; 6] = [Action::Wait, Action::Left, Action::Up, Action::Right, Action::Down, Action::Fire];

impl Action {
    /// Where it takes a player who must keep within these `rows`.
    fn moves(self, [x, y]: Place, rows: [i32; 2]) -> Place {
        let along = |back, forth| i32::from(self == forth) - i32::from(self == back);
        [(x + along(Self::Left, Self::Right)).clamp(0, EDGE), (y + along(Self::Up, Self::Down)).clamp(rows[0], rows[1])]
    }
}

/// Something that crosses the screen along a row.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Mover {
    place: Place,
    /// 1 to the right, or −1.
    heading: i32,
}

impl Mover {
    /// From either side.
    fn entering(row: i32, rng: &mut Rng) -> Self {
        if rng.random() { Self { place: [0, row], heading: 1 } } else { Self { place: [EDGE, row], heading: -1 } }
    }

    /// Says whether it is still on the screen.
    fn advance(&mut self) -> bool {
        self.place[0] += self.heading;
        (0..=EDGE).contains(&self.place[0])
    }

    fn behind(self) -> Place {
        [self.place[0] - self.heading, self.place[1]]
    }
}

/// The steps until something happens again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Countdown(u32);

impl Countdown {
    /// If it has run out, starts it again from `steps`, and says so.
    fn restart_if_over(&mut self, steps: u32) -> bool {
        let is_over = self.0 == 0;
        if is_over {
            self.0 = steps;
        }
        is_over
    }

    fn tick(&mut self) {
        self.0 = self.0.saturating_sub(1);
    }

    /// Restarts or else ticks, so that it fires once in `pause + 1` steps.
    fn fires_after(&mut self, pause: u32) -> bool {
        self.restart_if_over(pause) || {
            self.tick();
            false
        }
    }
}

/// The rules of one game.
trait Game: Serialize + DeserializeOwned + Send + 'static {
    const PLANES: usize;

    fn start(rng: &mut Rng) -> Self;
    fn play(&mut self, action: Action, rng: &mut Rng) -> Step;
    fn render(&self, planes: &mut Planes<'_>);
}

type Build = fn(String, &MinAtarConfig) -> Box<dyn Env>;

const GAMES: [(&str, Build); 5] = [
    ("asterix", Console::<asterix::Asterix>::boxed),
    ("breakout", Console::<breakout::Breakout>::boxed),
    ("freeway", Console::<freeway::Freeway>::boxed),
    ("seaquest", Console::<seaquest::Seaquest>::boxed),
    ("space_invaders", Console::<space_invaders::SpaceInvaders>::boxed),
];

settings! {
    /// How a game of MinAtar is played.
    pub struct MinAtarConfig {
        /// The probability, at each step, that the previous action stays in force.
        sticky_probability: f64 = 0.1,
    }
}

impl MinAtarConfig {
    /// Checks the settings, and builds `asterix`, `breakout`, `freeway`, `seaquest` or `space_invaders`. Each takes six
    /// actions, and shows one plane for each kind of thing. Only Freeway has a time limit.
    pub fn init(&self, game: &str) -> Result<Box<dyn Env>> {
        within("env.sticky_probability", self.sticky_probability, 0.0..=1.0)?;
        let bare = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
        let unknown = || Error::unknown("MinAtar game", game, GAMES.map(|(name, _)| name));
        let (name, build) = GAMES.into_iter().find(|(name, _)| bare(name) == bare(game)).ok_or_else(unknown)?;
        Ok(build(format!("minatar:{name}"), self))
    }
}

/// A game, with sticky actions.
struct Console<G> {
    id: String,
    config: MinAtarConfig,
    game: G,
    last_action: Action,
}

impl<G: Game> Console<G> {
    fn boxed(id: String, config: &MinAtarConfig) -> Box<dyn Env> {
        Box::new(Self {
            id,
            config: config.clone(),
            game: G::start(&mut Seed::new(0).rng()),
            last_action: Action::Wait,
        })
    }

    fn observe(&self, observation: ValuesMut<'_>) -> Result<()> {
        Planes::new(observation, EDGE as usize + 1).map(|mut planes| self.game.render(&mut planes))
    }
}

impl<G: Game> Env for Console<G> {
    fn spec(&self) -> EnvSpec {
        let (shown, actions) = (Planes::space(G::PLANES, EDGE as usize + 1), Space::Discrete { count: ACTIONS.len() });
        let mut spec = EnvSpec::new(&self.id, shown, actions);
        spec.action_names = ACTIONS.map(|action| format!("{action:?}").to_lowercase()).into();
        spec.settings = to_table(&self.config);
        spec
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        (self.game, self.last_action) = (G::start(rng), Action::Wait);
        self.observe(observation)
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let asked = ACTIONS[action.choice(ACTIONS.len())?];
        if !rng.random_bool(self.config.sticky_probability) {
            self.last_action = asked;
        }
        let step = self.game.play(self.last_action, rng);
        self.observe(observation).map(|()| step)
    }

    fn picture(&self) -> Option<Picture> {
        const SIDE: usize = EDGE as usize + 1;
        let mut bytes = vec![0u8; G::PLANES * SIDE * SIDE];
        self.observe(ValuesMut::new(&mut bytes)).ok()?;
        let colours = [PAPER, ORANGE, SKY, GREEN, PINK, RED, YELLOW, BLUE, GREY, [140, 100, 200]];
        Some(rendering::grid(SIDE, 0.1, |[column, row], _| {
            let lit = bytes.chunks(SIDE * SIDE).position(|plane| plane[row * SIDE + column] != 0);
            lit.map_or(INK, |plane| colours[plane % colours.len()])
        }))
    }
}

impl<G: Game> Stateful for Console<G> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section(&self.id, 1)?;
        state.value(&(&self.game, self.last_action))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section(&self.id, 1)?;
        (self.game, self.last_action) = state.value()?;
        Ok(())
    }
}
