//! Under random play, each environment must score and last as its original does.

use rlburn_core::{Env, Seed, Summary};

/// From the packages `minatar` 1.0.15 and `minigrid`, under uniformly random actions: the episodes played, and the mean
/// and standard deviation of their score and of their length.
const ORIGINALS: [(&str, f64, [[f64; 2]; 2]); 7] = [
    ("minatar:asterix", 36_035.0, [[0.4997, 0.8653], [70.3094, 44.694]]),
    ("minatar:breakout", 187_817.0, [[0.5106, 0.739], [11.2147, 7.7117]]),
    ("minatar:freeway", 1468.0, [[0.1396, 0.3731], [2501.0, 0.0]]),
    ("minatar:seaquest", 121_244.0, [[0.101, 0.3876], [30.4357, 36.6463]]),
    ("minatar:space_invaders", 9027.0, [[2.829, 2.2951], [51.2697, 38.8017]]),
    ("doorkey", 8248.0, [[0.0205, 0.0979], [353.9225, 31.5001]]),
    ("lavacrossing", 21_644.0, [[0.0045, 0.0492], [130.8386, 111.8605]]),
];

/// The score and the length of each episode.
fn play(id: &str, steps: usize) -> [Vec<f64>; 2] {
    let (mut env, mut rng) = (rlburn_envs::make(id).unwrap(), Seed::new(0).rng());
    let spec = env.spec();
    let (mut action, mut observation) = (spec.action.zeros(1), spec.observation.zeros(1));
    let (mut scores, mut lengths, mut taken) = (Vec::new(), Vec::new(), 0);
    while taken < steps {
        let (mut score, start, mut is_over) = (0.0, taken, false);
        env.reset(&mut rng, observation.item_mut(0)).unwrap();
        while !is_over {
            spec.action.sample(&mut rng, action.item_mut(0)).unwrap();
            let step = env.step(action.item(0), &mut rng, observation.item_mut(0)).unwrap();
            (score, taken, is_over) = (score + f64::from(step.score), taken + 1, step.needs_reset());
        }
        scores.push(score);
        lengths.push((taken - start) as f64);
    }
    [scores, lengths]
}

#[test]
fn scores_and_lengths_are_the_originals_within_four_standard_errors() {
    let mut misses = Vec::new();
    for (id, episodes, originals) in ORIGINALS {
        for (found, [mean, std]) in play(id, 2_000_000).into_iter().zip(originals) {
            let (error, own) = (std * (1.0 / episodes + 1.0 / found.len() as f64).sqrt(), Summary::of(found).mean);
            println!("{id}: {own:.4} against {mean}, with a standard error of {error:.4}");
            misses.extend(((own - mean).abs() > 4.0 * error).then_some((id, own, mean)));
        }
    }
    assert!(misses.is_empty(), "{misses:?}");
}
