//! Exploring by a random action now and then.

use rand::RngExt;
use rlburn_core::settings::{positive, within};
use rlburn_core::{
    Error, PolicyInput, Result, Rng, Schedule, Seed, Space, StateReader, StateWriter, Stateful, ValuesMut, settings,
};
use serde::{Deserialize, Serialize};

use crate::Mode;
use crate::action_set::argmax;

settings! {
    /// How often an agent acts at random.
    pub struct EpsilonGreedyConfig {
        /// ε while sampling.
        epsilon: Schedule = Schedule::linear((50_000, 1.0), (1_000_000, 0.01)),
        /// If set, each environment has its own last ε: this for the first, the schedule's for the last, and a
        /// geometric series between them.
        epsilon_final_min: Option<f64> = None,
        /// ε while evaluating.
        eval_epsilon: f64 = 0.001,
    }
}

impl EpsilonGreedyConfig {
    /// Checks the settings.
    pub fn init(&self, seed: Seed) -> Result<EpsilonGreedy> {
        self.check().map(|()| EpsilonGreedy::new(self.clone(), seed))
    }

    /// Settings with no random actions in training, for an agent whose own policy explores.
    pub(crate) fn only_in_evaluation(eval_epsilon: f64) -> Self {
        Self::default().epsilon(Schedule::constant(0.0)).eval_epsilon(eval_epsilon)
    }

    /// The ε of environment number `env` of `total_envs`, after `steps` steps.
    pub fn epsilon_at(&self, mode: Mode, steps: u64, env: usize, total_envs: usize) -> f64 {
        let schedule = &self.epsilon;
        match (mode, self.epsilon_final_min) {
            (Mode::Eval, _) => self.eval_epsilon,
            (Mode::EvalUntrained, _) => 1.0,
            (Mode::Sample | Mode::Train, None) => schedule.at(steps),
            (Mode::Sample | Mode::Train, Some(least)) => {
                let rank = env as f64 / total_envs.saturating_sub(1).max(1) as f64;
                schedule.at_ending_in(steps, least * (schedule.last() / least).powf(rank))
            }
        }
    }

    /// With probability ε, overwrites the `action` of the input's environment number `index` with a uniformly random,
    /// legal one.
    pub(crate) fn explore(
        &self,
        mode: Mode,
        input: &PolicyInput<'_>,
        index: usize,
        actions: &Space,
        rng: &mut Rng,
        action: ValuesMut<'_>,
    ) -> Result<()> {
        let epsilon = self.epsilon_at(mode, input.steps, input.envs.start + index, input.total_envs);
        if rng.random::<f64>() < epsilon {
            actions.sample_legal(input.columns.action_mask(index), rng, action)
        } else {
            Ok(())
        }
    }

    /// From the probability that each action is picked, `[N, A]`, to the probability that it is taken.
    pub(crate) fn mix(&self, mode: Mode, input: &PolicyInput<'_>, mut probabilities: Vec<f32>) -> Vec<f32> {
        let actions = probabilities.len() / input.envs.len().max(1);
        for (index, row) in probabilities.chunks_mut(actions.max(1)).enumerate() {
            let epsilon = self.epsilon_at(mode, input.steps, input.envs.start + index, input.total_envs);
            let is_legal = |action: usize| is_legal(input, index, action);
            let legal = (0..actions).filter(|&action| is_legal(action)).count() as f64;
            for (action, own) in row.iter_mut().enumerate() {
                *own = ((1.0 - epsilon) * f64::from(*own) + epsilon * f64::from(is_legal(action)) / legal) as f32;
            }
        }
        probabilities
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.epsilon.check("agent.epsilon", 1.0)?;
        within("agent.eval_epsilon", self.eval_epsilon, 0.0..=1.0)?;
        self.epsilon_final_min.map_or(Ok(()), |least| positive("agent.epsilon_final_min", least, self.epsilon.last()))
    }
}

/// ε-greedy action selection, built by [`EpsilonGreedyConfig::init`]. Each environment flips its own coin.
#[derive(Clone, Debug)]
pub struct EpsilonGreedy {
    config: EpsilonGreedyConfig,
    seed: Seed,
    /// For sampling and for evaluation, the stream of each environment that has been seen.
    streams: [Vec<Rng>; 2],
}

impl EpsilonGreedy {
    fn new(config: EpsilonGreedyConfig, seed: Seed) -> Self {
        Self { config, seed: seed.derive("exploration"), streams: Default::default() }
    }

    /// A copy with other random streams.
    #[must_use]
    pub fn reseeded(&self, seed: Seed) -> Self {
        Self::new(self.config.clone(), seed)
    }

    /// Its settings.
    pub fn config(&self) -> &EpsilonGreedyConfig {
        &self.config
    }

    /// One legal action for each row of `q` `[N, A]`. The random one may be the greedy one; ties go to the lowest
    /// index.
    pub fn choose(&mut self, mode: Mode, input: &PolicyInput<'_>, q: &[f32]) -> Result<Vec<i64>> {
        if let Some(value) = q.iter().find(|value| !value.is_finite()) {
            return Err(Error::Failed(format!("a Q-value is not finite ({value}) at step {}", input.steps)));
        }
        let mode = mode.for_input(input);
        let purpose = usize::from(mode.is_evaluation());
        let seed = self.seed.nth(purpose);
        let streams = &mut self.streams[purpose];
        streams.extend((streams.len()..input.envs.end).map(|env| seed.nth(env).rng()));

        let count = (q.len() / input.envs.len().max(1)).max(1);
        let pick = |(index, (q, rng)): (usize, (&[f32], &mut Rng))| {
            let legal_q = (0..count).map(|action| if is_legal(input, index, action) { q[action] } else { f32::MIN });
            let mut action = [argmax(legal_q) as i64];
            self.config.explore(mode, input, index, &Space::Discrete { count }, rng, ValuesMut::new(&mut action))?;
            Ok(action[0])
        };
        q.chunks_exact(count).zip(&mut streams[input.envs.clone()]).enumerate().map(pick).collect()
    }
}

fn is_legal(input: &PolicyInput<'_>, index: usize, action: usize) -> bool {
    input.columns.action_mask(index).is_none_or(|mask| mask.get(action).is_some_and(|flag| *flag != 0))
}

#[derive(Serialize, Deserialize)]
struct EpsilonGreedyV1 {
    seed: Seed,
    streams: [Vec<Rng>; 2],
}

impl Stateful for EpsilonGreedy {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("epsilon_greedy", 1)?;
        state.settings(&self.config)?;
        state.value(&EpsilonGreedyV1 { seed: self.seed, streams: self.streams.clone() })
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("epsilon_greedy", 1)?;
        state.settings("agent", &self.config)?;
        EpsilonGreedyV1 { seed: self.seed, streams: self.streams } = state.value()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rlburn_core::{EnvSpec, Inputs, Space};

    use super::*;

    fn exploring(epsilon: f64) -> EpsilonGreedy {
        EpsilonGreedyConfig::default().epsilon(Schedule::constant(epsilon)).init(Seed::new(0)).unwrap()
    }

    fn choose(exploration: &mut EpsilonGreedy, mode: Mode, q: &[f32], envs: usize) -> Result<Vec<i64>> {
        let spec = EnvSpec::new("any", Space::Discrete { count: 1 }, Space::Discrete { count: q.len() });
        exploration.choose(mode, &Inputs::new(&spec, envs).view(0), &q.repeat(envs))
    }

    #[test]
    fn each_environment_anneals_to_its_own_epsilon() {
        let config = EpsilonGreedyConfig::default().epsilon(Schedule::linear((0, 1.0), (100, 0.1)));
        let exploration = config.epsilon_final_min(Some(0.001)).eval_epsilon(0.05);
        let cases = [(100, 0, 3, 0.001), (100, 1, 3, 0.01), (100, 2, 3, 0.1), (100, 0, 1, 0.001), (50, 1, 3, 0.505)];
        for (steps, env, envs, expected) in cases {
            assert!((exploration.epsilon_at(Mode::Sample, steps, env, envs) - expected).abs() < 1e-12);
        }
        assert_eq!(exploration.epsilon_at(Mode::Eval, 0, 1, 3), 0.05);
        assert_eq!(exploration.epsilon_at(Mode::EvalUntrained, 0, 1, 3), 1.0);
    }

    /// One coin for the whole batch would give all or nothing. Leaving the greedy action out would give it 60%.
    #[test]
    fn each_environment_flips_its_own_coin_among_all_actions() {
        let actions = choose(&mut exploring(0.4), Mode::Sample, &[0.0, 9.0, 0.0, 9.0], 10_000).unwrap();
        for (action, expected) in [(0, 1000), (1, 7000), (2, 1000), (3, 1000)] {
            assert!(actions.iter().filter(|&&taken| taken == action).count().abs_diff(expected) < 200);
        }
    }

    #[test]
    fn evaluating_does_not_disturb_exploration() {
        let (mut plain, mut evaluated) = (exploring(1.0), exploring(1.0));
        choose(&mut evaluated, Mode::Eval, &[0.0; 50], 8).unwrap();
        let next = |exploration| choose(exploration, Mode::Sample, &[0.0; 50], 8).unwrap();
        assert_eq!(next(&mut plain), next(&mut evaluated));
    }

    #[test]
    fn a_nan_is_an_error_rather_than_action_zero() {
        assert!(choose(&mut exploring(0.0), Mode::Sample, &[0.0, f32::NAN], 1).is_err());
    }
}
