//! Playing a fixed policy from a fixed state, to compare the outcome with what Gymnasium 1.4 gave.

use rlburn_core::{Element, Env, Episode, Seed, Values};

pub(crate) struct Rollout {
    episode: Episode,
    last_observation: Vec<f32>,
}

impl Rollout {
    pub(crate) fn of<E: Env, A: Element>(mut env: E, max_steps: u64, mut policy: impl FnMut(&E) -> A) -> Self {
        let (mut rng, mut observation) = (Seed::new(0).rng(), env.spec().observation.zeros(1));
        let (mut episode, mut over) = (Episode::default(), false);
        while !over && episode.length < max_steps {
            let step = env.step(Values::new(&[policy(&env)]), &mut rng, observation.item_mut(0)).unwrap();
            episode.record(&step, 1.0);
            over = step.needs_reset();
        }
        Self { episode, last_observation: observation.values().as_slice().unwrap().to_vec() }
    }

    pub(crate) fn assert_is(&self, length: u64, score: f64, last_observation: &[f32]) {
        assert_eq!((self.episode.length, self.last_observation.len()), (length, last_observation.len()));
        assert!((self.episode.score - score).abs() < 1e-3, "{}", self.episode.score);
        let close = self.last_observation.iter().zip(last_observation).all(|(a, b)| (a - b).abs() < 1e-5);
        assert!(close, "{:?}", self.last_observation);
    }
}
