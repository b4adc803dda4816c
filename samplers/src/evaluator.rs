//! Playing whole games, on environments that training never touches.

use rlburn_core::settings::within;
use rlburn_core::{
    Array, Env, EnvSpec, Episode, Policy, PolicyOutput, Result, Seed, StateReader, StateWriter, Stateful, Transition,
    settings,
};

use crate::MOST_ENVS;
use crate::group::Group;
use crate::slot::Rules;

settings! {
    /// How a policy is evaluated.
    pub struct EvalConfig {
        /// Whole games in one evaluation.
        episodes: usize = 100,
        /// The most environments that play them side by side.
        envs: usize = 20,
        /// The most threads that step environments at once. 0 means all threads.
        workers: usize = 0,
        /// The step at which a game is cut off and counted as it stands, if its environment has not ended it.
        step_limit: u64 = 108_000,
        /// The γ of each game's logged discounted return.
        logged_discount: f64 = 0.99,
    }
}

impl EvalConfig {
    /// Checks the settings, and builds environment number `i` with `make_env(i)`.
    pub fn init<E: Env + 'static>(
        &self,
        make_env: impl Fn(usize) -> Result<E> + Sync,
        seed: Seed,
    ) -> Result<Evaluator> {
        within("eval.episodes", self.episodes, 1..=1_000_000)?;
        within("eval.envs", self.envs, 1..=MOST_ENVS)?;
        within("eval.workers", self.workers, 0..=MOST_ENVS)?;
        within("eval.step_limit", self.step_limit, 1..)?;
        within("eval.logged_discount", self.logged_discount, 0.0..=1.0)?;
        let rules =
            Rules { role: "evaluation environment", discount: self.logged_discount, step_limit: self.step_limit };
        let group = Group::new(0..self.envs.min(self.episodes), &make_env, self.workers, rules, seed)?;
        Ok(Evaluator { group, config: self.clone().workers(0) })
    }
}

/// One step of a game that is being [watched](Evaluator::watch).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Move<'a> {
    /// The game's number, in the order in which they were dealt.
    pub game: usize,
    /// Its reward is the real score, and it has an end only if the whole game has.
    pub transition: Transition<'a>,
    /// The chance that the policy gave to its action, if it tells.
    pub probability: Option<f32>,
}

type Watcher<'a> = &'a mut dyn FnMut(Move<'_>) -> Result<()>;

/// Plays a fixed number of fresh games, built by [`EvalConfig::init`].
///
/// The games are dealt out to the environments in advance. Taking the first ones to finish would favour short games.
pub struct Evaluator {
    group: Group,
    /// Without the workers, which change no result.
    config: EvalConfig,
}

impl Evaluator {
    /// What its environments are like.
    pub fn spec(&self) -> &EnvSpec {
        &self.group.spec
    }

    /// Plays the games, and gives them in the order in which they were dealt. `steps` is the clock shown to `policy`.
    ///
    /// An agent plays in evaluation mode, whatever mode it was left in.
    pub fn evaluate(&mut self, policy: &mut dyn Policy, steps: u64) -> Result<Vec<Episode>> {
        self.play(policy, steps, None)
    }

    /// As `evaluate`, and shows `watcher` every step. Games that are played side by side are interleaved.
    pub fn watch(
        &mut self,
        policy: &mut dyn Policy,
        steps: u64,
        mut watcher: impl FnMut(Move<'_>) -> Result<()>,
    ) -> Result<Vec<Episode>> {
        self.play(policy, steps, Some(&mut watcher))
    }

    fn play(&mut self, policy: &mut dyn Policy, steps: u64, mut watcher: Option<Watcher<'_>>) -> Result<Vec<Episode>> {
        let (envs, group) = (self.group.slots.len(), &mut self.group);
        let mut columns: Vec<Array> = policy.columns().iter().map(|column| column.zeros(envs)).collect();
        let mut action = group.action.clone();
        let mut episodes = vec![Episode::default(); self.config.episodes];
        let mut playing: Vec<usize> = (0..envs).collect();
        group.reset()?;
        while group.slots.iter().any(|slot| !slot.idle) {
            let (mut output, mut probabilities) = (PolicyOutput::new(&mut action, &mut columns, 0..envs), Vec::new());
            output.probabilities = watcher.is_some().then_some(&mut probabilities);
            let mut input = group.view(envs, steps);
            input.is_evaluation = true;
            policy.step(input, output)?;
            std::mem::swap(&mut group.action, &mut action);
            match &mut watcher {
                Some(watcher) => step_watched(group, &playing, &probabilities, *watcher)?,
                None => group.step()?,
            }
            for (slot, game) in group.slots.iter_mut().zip(&mut playing) {
                if let Some(episode) = slot.finished.take() {
                    episodes[*game] = episode;
                    *game += envs;
                    slot.idle = *game >= self.config.episodes;
                }
            }
        }
        Ok(episodes)
    }
}

/// Steps the group, whose environments play these `games`, and whose actions had these `probabilities`, if any.
fn step_watched(group: &mut Group, games: &[usize], probabilities: &[f32], watcher: Watcher<'_>) -> Result<()> {
    let (before, choices) = (group.inputs.observation.clone(), probabilities.len() / games.len());
    group.step()?;
    for (index, slot) in group.slots.iter().enumerate().filter(|(_, slot)| !slot.idle) {
        let (action, end) = (group.action.item(index), slot.step.end.filter(|_| slot.step.needs_reset()));
        let after = end.map_or(group.inputs.observation.item(index), |_| slot.last_observation.values());
        let transition = Transition::new(before.item(index), action, slot.step.score, end, after);
        let probability = action.choice(choices).ok().map(|choice| probabilities[index * choices + choice]);
        watcher(Move { game: games[index], transition, probability })?;
    }
    Ok(())
}

impl Stateful for Evaluator {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("evaluator", 1)?;
        state.settings(&self.config)?;
        self.group.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("evaluator", 1)?;
        state.settings("eval", &self.config)?;
        self.group.restore(state)
    }
}
