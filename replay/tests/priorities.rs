//! Prioritized replay, on priorities whose samples and weights can be worked out on paper.

use rlburn_core::{End, EnvSpec, Schedule, Seed, Space, Transition, Values};
use rlburn_replay::{NewPriority, Replay, ReplayConfig, Returns, SampleId};

const SAMPLES: usize = 30_000;

/// α and β are 0.5 at step 0, and β is 1 from step 100 on.
fn config() -> ReplayConfig {
    let beta = Schedule::linear((0, 0.5), (100, 1.0));
    ReplayConfig::default().size(3).prioritized(true).priority_exponent(0.5).importance_exponent(beta)
}

/// Adds a step whose reward is its number.
fn push(replay: &mut Replay, number: u8) {
    let (observation, action, end) = (Values::new(&[0f32]), Values::new(&[0i64]), Some(End::Terminated));
    replay.push(0, Transition::new(observation, action, number.into(), end, observation)).unwrap();
}

/// A replay of steps 0 and 1, with these priorities, and their ids.
fn two_steps(config: &ReplayConfig, priorities: [f32; 2]) -> (Replay, [SampleId; 2]) {
    let spec = EnvSpec::new("any", Space::symmetric(&[1.0]), Space::Discrete { count: 1 });
    let mut replay = config.init(&spec, 1, Returns::default(), Seed::new(0)).unwrap();
    (0..2).for_each(|number| push(&mut replay, number));
    let batch = replay.sample(100, 0).unwrap();
    let ids = [0.0, 1.0].map(|number| batch.ids[batch.reward.iter().position(|&reward| reward == number).unwrap()]);
    replay.set_priorities(&ids, &priorities).unwrap();
    (replay, ids)
}

/// `expected` has the probability and the weight of each step from 0 on.
#[track_caller]
fn assert_samples(replay: &mut Replay, steps: u64, expected: &[(f64, f32)]) {
    let batch = replay.sample(SAMPLES, steps).unwrap();
    for (number, &(probability, weight)) in expected.iter().enumerate() {
        let sampled = batch.reward.iter().zip(&batch.weight).filter(|(reward, _)| **reward == number as f32);
        let weights: Vec<f32> = sampled.map(|(_, weight)| *weight).collect();
        // The standard deviation is at most 0.003.
        assert!(
            (weights.len() as f64 / SAMPLES as f64 - probability).abs() < 0.012,
            "step {number}: {}",
            weights.len()
        );
        assert!(weights.iter().all(|found| (found - weight).abs() < 1e-4), "step {number}: {:?}", weights.first());
    }
}

#[test]
fn samples_follow_the_priority_and_weights_undo_them() {
    let (mut replay, _) = two_steps(&config(), [1.0, 4.0]);
    assert_samples(&mut replay, 0, &[(1.0 / 3.0, 1.0), (2.0 / 3.0, 0.5f32.sqrt())]);
    assert_samples(&mut replay, 100, &[(1.0 / 3.0, 1.0), (2.0 / 3.0, 0.5)]);
}

#[test]
fn a_new_sample_gets_the_fixed_priority_or_the_largest_so_far() {
    for (new_priority, expected) in [(NewPriority::Fixed, (0.5, 0.5)), (NewPriority::Largest, (2.0 / 3.0, 0.25))] {
        let (mut replay, ids) = two_steps(&config().new_priority(new_priority).default_priority(4.0), [1.0, 16.0]);
        replay.set_priorities(&ids[1..], &[1.0]).unwrap();
        push(&mut replay, 2);
        let old = ((1.0 - expected.0) / 2.0, 1.0);
        assert_samples(&mut replay, 100, &[old, old, expected]);
    }
}

#[test]
fn a_bad_priority_is_an_error_that_changes_nothing() {
    let (mut replay, ids) = two_steps(&config(), [1.0, 4.0]);
    for bad in [f32::NAN, f32::INFINITY, -1.0] {
        assert!(replay.set_priorities(&ids, &[100.0, bad]).is_err());
    }
    assert!(replay.set_priorities(&ids, &[100.0]).is_err());
    assert_samples(&mut replay, 100, &[(1.0 / 3.0, 1.0), (2.0 / 3.0, 0.5)]);
}

#[test]
fn an_error_of_zero_can_still_be_sampled() {
    assert_samples(&mut two_steps(&config(), [0.0, 0.0]).0, 0, &[(0.5, 1.0), (0.5, 1.0)]);
}

/// Step 3 takes the slot of step 0, and must not get its late priority.
#[test]
fn a_late_priority_is_not_given_to_the_step_that_took_the_slot() {
    let (mut replay, ids) = two_steps(&config(), [1.0, 1.0]);
    (2..4).for_each(|number| push(&mut replay, number));
    replay.set_priorities(&ids, &[100.0, 4.0]).unwrap();
    assert_samples(&mut replay, 100, &[(0.0, 0.0), (0.5, 0.5), (0.25, 1.0), (0.25, 1.0)]);
}
