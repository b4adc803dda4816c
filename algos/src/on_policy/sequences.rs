//! Runs of steps of one episode, which a recurrent network learns from in order.

use rand::seq::SliceRandom;
use rlburn_core::{Rng, Samples};

/// Whether the batch's step `next` follows `item` in one episode.
pub(super) fn follows(samples: &Samples, item: usize, next: usize) -> bool {
    next == item + samples.envs() && !samples.inputs.first[next]
}

/// The batch's steps, as sequences of at most `max_steps` that come one after another in a random order.
pub(super) fn shuffled(samples: &Samples, max_steps: usize, rng: &mut Rng) -> Vec<usize> {
    let of_env = |env| (env..samples.steps()).step_by(samples.envs());
    let items = Vec::from_iter((0..samples.envs()).flat_map(of_env).filter(|&item| !samples.idle[item]));
    let episodes = items.chunk_by(|&item, &next| follows(samples, item, next));
    let mut sequences = Vec::from_iter(episodes.flat_map(|episode| episode.chunks(max_steps)));
    sequences.shuffle(rng);
    sequences.concat()
}
