//! Playing whole episodes, on environments that training never touches.

use rlburn_core::settings::within;
use rlburn_core::{
    Array, End, Env, EnvSpec, Episode, Policy, PolicyOutput, Result, Seed, StateReader, StateWriter, Stateful, Summary,
    Transition, VecEnv, settings,
};

use crate::group::Group;
use crate::slot::Rules;
use crate::{MAX_ENVS, separate};

/// What errors call its environments, and the name of their random streams.
const ROLE: &str = "evaluation environment";

settings! {
    /// How a policy is evaluated.
    pub struct EvalConfig {
        /// Episodes in one evaluation. In Atari each is a whole game, across all its lives.
        episodes: usize = 100,
        /// The most environments that play them side by side.
        envs: usize = 20,
        /// The most threads that step environments at once. 0 means all threads.
        workers: usize = 0,
        /// The step at which an episode is cut off and counted as it stands, if its environment has not ended it.
        step_limit: u64 = 108_000,
        /// The γ of each episode's logged discounted return.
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
        self.check()?;
        let envs = separate::build(0..self.envs.min(self.episodes), &make_env, self.workers, ROLE)?;
        Ok(self.evaluator(Group::of_envs(envs, 0, self.workers, self.rules(), seed)))
    }

    /// As `init`, for the environments of one vector environment, whose number takes the place of `envs`. They play in
    /// rounds, each of which starts with a reset.
    pub fn init_vector(&self, env: impl VecEnv + 'static, seed: Seed) -> Result<Evaluator> {
        let config = self.clone().envs(env.envs());
        config.check()?;
        Ok(config.evaluator(Group::of_vector(env, self.rules(), seed)?))
    }

    fn check(&self) -> Result<()> {
        within("eval.episodes", self.episodes, 1..=1_000_000)?;
        within("eval.envs", self.envs, 1..=MAX_ENVS)?;
        within("eval.workers", self.workers, 0..=MAX_ENVS)?;
        within("eval.step_limit", self.step_limit, 1..)?;
        within("eval.logged_discount", self.logged_discount, 0.0..=1.0)
    }

    fn rules(&self) -> Rules {
        Rules { role: ROLE, discount: self.logged_discount, step_limit: self.step_limit }
    }

    fn evaluator(&self, group: Group) -> Evaluator {
        Evaluator { group, config: self.clone().workers(0), latest: Evaluation::default() }
    }
}

/// What one evaluation found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The episodes, in the order in which they were dealt.
    pub episodes: Vec<Episode>,
    /// How many of them a step limit cut off: the environment's, or the evaluation's.
    pub truncated: usize,
    /// The mean of each of the environment's metrics, or NaN if it never gave that one.
    pub metrics: Vec<(&'static str, f64)>,
}

impl Evaluation {
    /// The mean score of the episodes.
    pub fn mean_score(&self) -> f64 {
        Summary::of(self.episodes.iter().map(|episode| episode.score)).mean
    }
}

/// One step of an episode that is being [watched](Evaluator::watch).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Move<'a> {
    /// The episode's number, in the order in which they were dealt.
    pub game: usize,
    /// Its reward is the real score, and a lost life is no end.
    pub transition: Transition<'a>,
    /// The probability that the policy gave to its action, if it tells.
    pub probability: Option<f32>,
}

type Watcher<'a> = &'a mut dyn FnMut(Move<'_>) -> Result<()>;

/// Plays a fixed number of fresh episodes, built by [`EvalConfig::init`].
///
/// The episodes are dealt out to the environments in advance. Taking the first ones to finish would favour short
/// episodes.
pub struct Evaluator {
    group: Group,
    /// Its settings, without the workers, which change no result.
    config: EvalConfig,
    latest: Evaluation,
}

impl Evaluator {
    /// What its environments are like.
    pub fn spec(&self) -> &EnvSpec {
        &self.group.spec
    }

    /// Plays the episodes, and gives them in the order in which they were dealt. `steps` is the clock shown to
    /// `policy`.
    ///
    /// An agent plays in evaluation mode, whatever mode it was left in.
    pub fn evaluate(&mut self, policy: &mut dyn Policy, steps: u64) -> Result<Vec<Episode>> {
        self.play(policy, steps, None)
    }

    /// As `evaluate`, and shows `watcher` every step. Episodes that are played side by side are interleaved.
    pub fn watch(
        &mut self,
        policy: &mut dyn Policy,
        steps: u64,
        mut watcher: impl FnMut(Move<'_>) -> Result<()>,
    ) -> Result<Vec<Episode>> {
        self.play(policy, steps, Some(&mut watcher))
    }

    /// All that the latest call of `evaluate` or `watch` found.
    pub fn latest(&self) -> &Evaluation {
        &self.latest
    }

    fn play(&mut self, policy: &mut dyn Policy, steps: u64, mut watcher: Option<Watcher<'_>>) -> Result<Vec<Episode>> {
        let group = &mut self.group;
        let envs = group.slots.len();
        let mut columns: Vec<Array> = policy.columns().iter().map(|column| column.zeros(envs)).collect();
        let mut action = group.action.clone();
        let mut scores = Scores::new(self.config.episodes, group);

        while scores.playing.iter().any(|&episode| episode < self.config.episodes) {
            group.reset()?;
            for (slot, &episode) in group.slots.iter_mut().zip(&scores.playing) {
                slot.idle = episode >= self.config.episodes;
            }
            while group.slots.iter().any(|slot| !slot.idle) {
                let mut probabilities = Vec::new();
                let mut output = PolicyOutput::new(&mut action, &mut columns, 0..envs);
                output.probabilities = watcher.is_some().then_some(&mut probabilities);
                let mut input = group.view(envs, steps);
                input.is_evaluation = true;
                policy.step(input, output)?;
                std::mem::swap(&mut group.action, &mut action);
                match &mut watcher {
                    Some(watcher) => step_watched(group, &scores.playing, &probabilities, *watcher)?,
                    None => group.step()?,
                }
                scores.count_step(group);
            }
        }
        self.latest = scores.finish(&group.spec);
        Ok(self.latest.episodes.clone())
    }
}

/// An evaluation that is going on.
struct Scores {
    /// The number of the episode that each environment plays, or will play next.
    playing: Vec<usize>,
    episodes: Vec<Episode>,
    truncated: usize,
    /// The sum of each metric's values, and their number.
    metrics: Vec<(f64, u64)>,
}

impl Scores {
    fn new(episodes: usize, group: &Group) -> Self {
        Self {
            playing: (0..group.slots.len()).collect(),
            episodes: vec![Episode::default(); episodes],
            truncated: 0,
            metrics: vec![(0.0, 0); group.spec.metrics.len()],
        }
    }

    /// Counts the group's last step, and idles each environment that has nothing more to play in this round.
    fn count_step(&mut self, group: &mut Group) {
        let envs = group.slots.len();
        let plays_in_rounds = !group.steps_singly();
        for (slot, number) in group.slots.iter_mut().zip(&mut self.playing).filter(|(slot, _)| !slot.idle) {
            for ((sum, count), value) in self.metrics.iter_mut().zip(&slot.metrics) {
                *sum += f64::from(value.unwrap_or(0.0));
                *count += u64::from(value.is_some());
            }
            if let Some(episode) = slot.finished.take() {
                self.episodes[*number] = episode;
                self.truncated += usize::from(slot.step.end == Some(End::Truncated));
                *number += envs;
                slot.idle = plays_in_rounds || *number >= self.episodes.len();
            }
        }
    }

    fn finish(self, spec: &EnvSpec) -> Evaluation {
        let means = self.metrics.into_iter().map(|(sum, count)| sum / count as f64);
        let metrics = spec.metrics.iter().copied().zip(means).collect();
        Evaluation { episodes: self.episodes, truncated: self.truncated, metrics }
    }
}

/// Steps the group, whose environments play these `episodes`, and whose actions had these `probabilities`, if any.
fn step_watched(group: &mut Group, episodes: &[usize], probabilities: &[f32], watcher: Watcher<'_>) -> Result<()> {
    let before = group.inputs.clone();
    let choices = probabilities.len() / episodes.len();
    group.step()?;
    for (index, slot) in group.slots.iter().enumerate().filter(|(_, slot)| !slot.idle) {
        let action = group.action.item(index);
        let end = slot.step.end.filter(|_| slot.step.needs_reset());
        let (after, columns_after) = match end {
            Some(_) => (slot.last_observation.values(), slot.last_columns.view()),
            None => (group.inputs.observation.item(index), group.inputs.columns.item(index)),
        };
        let mut transition = Transition::new(before.observation.item(index), action, slot.step.score, end, after);
        transition.columns = before.columns.item(index);
        transition.next_columns = columns_after;
        let probability = action.choice(choices).ok().map(|choice| probabilities[index * choices + choice]);
        watcher(Move { game: episodes[index], transition, probability })?;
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
