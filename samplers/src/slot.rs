//! One environment at work: its random stream, its running game, and what happens when that ends.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rlburn_core::{
    Array, Env, Episode, Error, Result, Rng, Seed, Space, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
};
use serde::{Deserialize, Serialize};

/// How a slot counts and limits its games.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    /// What errors call these environments.
    pub(crate) role: &'static str,
    pub(crate) discount: f64,
    pub(crate) step_limit: u64,
}

pub(crate) struct Slot {
    /// Such as "environment 3 (cartpole)".
    name: String,
    rules: Rules,
    observations: Space,
    pub(crate) env: Box<dyn Env>,
    pub(crate) rng: Rng,
    running: Episode,
    /// Whether to stand still while the others step.
    pub(crate) idle: bool,
    /// What the last action led to.
    pub(crate) step: Step,
    /// The game that the last action ended.
    pub(crate) finished: Option<Episode>,
    /// If the last action ended an episode, the observation that followed it, before any reset.
    pub(crate) last_observation: Array,
}

impl Slot {
    pub(crate) fn new<E: Env + 'static>(
        index: usize,
        make_env: impl FnOnce(usize) -> Result<E>,
        rules: Rules,
        seed: Seed,
    ) -> Result<Self> {
        let name = format!("{} {index}", rules.role);
        let env = catching(|| make_env(index)).map_err(|panic| Error::Failed(format!("{name} {panic}")))??;
        let spec = env.spec();
        for (what, space) in [("observations", &spec.observation), ("actions", &spec.action)] {
            space.check().map_err(|error| Error::Invalid(format!("in the {what} of {}, {error}", spec.id)))?;
        }
        Ok(Self {
            name: format!("{name} ({})", spec.id),
            rules,
            env: Box::new(env),
            rng: seed.derive(rules.role).nth(index).rng(),
            running: Episode::default(),
            idle: false,
            step: Step::new(0.0),
            finished: None,
            last_observation: spec.observation.zeros(1),
            observations: spec.observation,
        })
    }

    /// Starts a new game.
    pub(crate) fn reset(&mut self, observation: ValuesMut<'_>) -> Result<()> {
        self.guarded(|slot| slot.start_game(observation))
    }

    /// Takes one action, and starts a new game if that ended the old one.
    pub(crate) fn step(&mut self, action: Values<'_>, mut observation: ValuesMut<'_>) -> Result<()> {
        self.guarded(|slot| {
            let step = slot.env.step(action, &mut slot.rng, observation.reborrow())?;
            check_finite("reward or score", Values::new(&[step.reward, step.score]))?;
            slot.check_observation(observation.as_values())?;
            slot.running.record(&step, slot.rules.discount);
            slot.step = step.truncated_if(slot.running.length >= slot.rules.step_limit);
            slot.finished = slot.step.needs_reset().then_some(slot.running);
            if slot.step.end.is_some() {
                slot.last_observation.values_mut().copy_from(observation.as_values())?;
            }
            if slot.step.needs_reset() { slot.start_game(observation) } else { Ok(()) }
        })
    }

    fn start_game(&mut self, mut observation: ValuesMut<'_>) -> Result<()> {
        self.running = Episode::default();
        self.env.reset(&mut self.rng, observation.reborrow())?;
        self.check_observation(observation.as_values())
    }

    fn check_observation(&self, observation: Values<'_>) -> Result<()> {
        let Space::Discrete { count } = self.observations else { return check_finite("observation", observation) };
        let out_of_range = |error| Error::Failed(format!("its observation is out of range: {error}"));
        observation.choice(count).map(drop).map_err(out_of_range)
    }

    /// Puts this environment's name on whatever goes wrong in `work`.
    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let problem = match catching(|| work(self)) {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => format!("failed: {error}"),
            Err(panic) => panic,
        };
        Err(Error::Failed(format!("{}, after {} steps of its game, {problem}", self.name, self.running.length)))
    }
}

/// Turns a panic into words.
fn catching<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| Error::panic(&*panic).to_string())
}

fn check_finite(what: &str, values: Values<'_>) -> Result<()> {
    let floats = if values.dtype() == rlburn_core::Dtype::F32 { values.as_slice::<f32>()? } else { &[] };
    match floats.iter().find(|value| !value.is_finite()) {
        Some(value) => Err(Error::Failed(format!("its {what} is not finite ({value})"))),
        None => Ok(()),
    }
}

/// What a checkpoint holds of a slot: its random stream, and its running episode.
#[derive(Serialize, Deserialize)]
struct SlotV1 {
    rng: Rng,
    length: u64,
    score: f64,
    total_reward: f64,
    discounted_reward: f64,
    nonzero_rewards: u64,
}

impl Stateful for Slot {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        let Episode { length, score, total_reward, discounted_reward, nonzero_rewards, .. } = self.running;
        let rng = self.rng.clone();
        state.value(&SlotV1 { rng, length, score, total_reward, discounted_reward, nonzero_rewards })?;
        self.env.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        let stored: SlotV1 = state.value()?;
        self.rng = stored.rng;
        self.running.length = stored.length;
        self.running.score = stored.score;
        self.running.total_reward = stored.total_reward;
        self.running.discounted_reward = stored.discounted_reward;
        self.running.nonzero_rewards = stored.nonzero_rewards;
        self.env.restore(state)
    }
}
