//! A game as an environment: frame skip, sticky actions, lives, and the stack of frames.

use rand::RngExt;
use rlburn_core::settings::within;
use rlburn_core::{
    Env, EnvSpec, Error, Picture, Result, Rng, Space, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
    settings,
};

use crate::emulator::{ACTION_NAMES, Emulator, FIRE, NOOP, SCREEN_WIDTH, UP};
use crate::resize::Resizer;
use crate::{AtariConfig, Preprocessing, games};

const FRAMES_PER_SECOND: f64 = 60.0;

impl AtariConfig {
    /// Checks the settings, and starts an emulator with `game`, one of [`games`](crate::games()) in any letter case.
    pub fn init(&self, game: &str) -> Result<Atari> {
        within("env.frame_skip", self.frame_skip, 1..=64)?;
        within("env.frame_stack", self.frame_stack, 1..=64)?;
        within("env.max_noops", self.max_noops, 0..=10_000)?;
        within("env.sticky_probability", self.sticky_probability, 0.0..1.0)?;
        within("env.step_limit", self.step_limit, 1..)?;
        let (game, rom) = games::find(game)?;
        Ok(Atari::new(self.clone(), Emulator::new(game, rom)?))
    }
}

/// One Atari game, built by [`AtariConfig::init`].
pub struct Atari {
    config: AtariConfig,
    emulator: Emulator,
    resizer: Resizer,
    /// ALE's code for each action.
    actions: Vec<u8>,
    /// The screen before the last. Many games draw a sprite on every other frame only, so two are pooled.
    older_screen: Vec<u8>,
    /// The observation, oldest frame first.
    stack: Vec<u8>,
    /// The action in force, which a sticky frame repeats.
    held_action: u8,
    steps: u64,
}

impl Atari {
    fn new(config: AtariConfig, emulator: Emulator) -> Self {
        let older_screen = vec![0; emulator.screen().len()];
        let resizer = Resizer::new(config.preprocessing, older_screen.len() / SCREEN_WIDTH, emulator.grey_levels());
        let offered = |&action: &u8| config.full_action_set || emulator.uses_action(action);
        let actions = (0..ACTION_NAMES.len() as u8).filter(offered).collect();
        let stack = vec![0; config.frame_stack * resizer.size().0 * resizer.size().1];
        Self { config, emulator, resizer, actions, older_screen, stack, held_action: NOOP, steps: 0 }
    }

    /// The lives left, or 0 in a game that does not count them.
    pub fn lives(&self) -> i32 {
        self.emulator.lives()
    }

    fn follows_rlpyt(&self) -> bool {
        self.config.preprocessing != Preprocessing::Gymnasium
    }

    /// Asks for `action` on each of `frames` frames, and gives the points won.
    fn play(&mut self, action: u8, frames: usize, rng: &mut Rng) -> Result<i64> {
        let mut points = 0;
        for _ in 0..frames {
            if self.config.sticky_probability == 0.0 || !rng.random_bool(self.config.sticky_probability) {
                self.held_action = action;
            }
            points += i64::from(self.emulator.act(self.held_action)?);
        }
        Ok(points)
    }

    /// Presses FIRE, if that is wanted and means something, and gives the points won.
    fn fire(&mut self, rng: &mut Rng) -> Result<i64> {
        let mut points = 0;
        let frames = if self.follows_rlpyt() { 1 } else { self.config.frame_skip };
        if self.config.fire_on_reset && self.emulator.uses_action(FIRE) {
            points += self.play(FIRE, frames, rng)?;
        }
        if self.config.fire_on_reset && self.follows_rlpyt() && self.emulator.uses_action(UP) {
            points += self.play(UP, 1, rng)?;
        }
        Ok(points)
    }

    /// Hides all that came before the present screen, as at the start of an episode.
    fn forget_frames(&mut self) {
        self.stack.fill(0);
        self.older_screen.fill(0);
    }

    fn observe(&mut self, observation: ValuesMut<'_>) -> Result<()> {
        let frame_size = self.stack.len() / self.config.frame_stack;
        self.stack.copy_within(frame_size.., 0);
        let newest = self.stack.len() - frame_size;
        self.resizer.write(&self.older_screen, self.emulator.screen(), &mut self.stack[newest..]);
        observation.write(&self.stack)
    }
}

impl Env for Atari {
    fn spec(&self) -> EnvSpec {
        let (height, width) = self.resizer.size();
        let frames = Space::Image { frames: self.config.frame_stack, channels: 1, height, width };
        let id = format!("atari:{}", self.emulator.game());
        let mut spec = EnvSpec::new(&id, frames, Space::Discrete { count: self.actions.len() });
        spec.action_names = self.actions.iter().map(|&action| ACTION_NAMES[usize::from(action)].into()).collect();
        spec.settings = settings::to_table(&self.config);
        spec
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.emulator.reset()?;
        (self.held_action, self.steps) = (NOOP, 0);
        let max_noops = self.config.max_noops + usize::from(self.follows_rlpyt());
        for _ in 0..rng.random_range(max_noops.min(1)..=max_noops) {
            self.emulator.act(NOOP)?;
            if self.emulator.game_over() {
                self.emulator.reset()?;
            }
        }
        self.fire(rng)?;
        self.forget_frames();
        self.observe(observation)
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let action = self.actions[action.choice(self.actions.len())?];
        let lives = self.lives();
        let mut points = self.play(action, self.config.frame_skip - 1, rng)?;
        if self.config.frame_skip > 1 {
            self.older_screen.copy_from_slice(self.emulator.screen());
        }
        points += self.play(action, 1, rng)?;
        let reward = if self.config.clip_reward { points.signum() } else { points };

        // Points won in frames that the agent did not choose count in the score, but not in its reward.
        let life_lost = (1..lives).contains(&self.lives());
        if life_lost {
            points += if self.follows_rlpyt() { self.play(NOOP, 1, rng)? } else { self.fire(rng)? };
        }
        let episode_lost = life_lost && self.config.episodic_lives;
        if episode_lost {
            self.forget_frames();
        }
        self.observe(observation)?;
        self.steps = self.steps.saturating_add(1);
        let step = Step::new(reward as f32).with_score(points as f32).life_lost_if(episode_lost);
        Ok(step.terminated_if(self.emulator.game_over()).truncated_if(self.steps >= self.config.step_limit))
    }

    fn picture(&self) -> Option<Picture> {
        let (palette, screen) = (self.emulator.palette(), self.emulator.screen());
        let (height, seconds) = (screen.len() / SCREEN_WIDTH, self.config.frame_skip as f64 / FRAMES_PER_SECOND);
        let brightness = |colour: &[u8; 3]| colour.iter().map(|&level| u32::from(level)).sum::<u32>();
        Some(Picture::new(SCREEN_WIDTH as u16, height as u16, seconds, |column, row| {
            let [older, newer] =
                [&self.older_screen, screen].map(|screen| palette[usize::from(screen[row * SCREEN_WIDTH + column])]);
            std::cmp::max_by_key(older, newer, brightness)
        }))
    }
}

impl Stateful for Atari {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("atari", 1)?;
        state.value(&(self.held_action, self.steps))?;
        state.bytes(&self.stack)?;
        self.emulator.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("atari", 1)?;
        let (held_action, steps): (u8, u64) = state.value()?;
        if usize::from(held_action) >= ACTION_NAMES.len() {
            return Err(Error::State(format!("the joystick has no position {held_action}")));
        }
        self.held_action = held_action;
        self.steps = steps;
        state.bytes_into(&mut self.stack)?;
        // Not saved, since each step replaces it. Until then a rendering must not show what was played before.
        self.older_screen.fill(0);
        self.emulator.restore(state)
    }
}
