//! Schedules of γ and n, and augmentation: what changes a sample between replay and a loss.

use std::collections::HashSet;

use rlburn_core::{EnvSpec, Schedule, Seed, Space, Transition, Values};
use rlburn_replay::{Replay, ReplayConfig, Returns, ScheduledReturns};

fn spec() -> EnvSpec {
    EnvSpec::new("test", Space::Image { frames: 1, channels: 2, height: 3, width: 3 }, Space::Discrete { count: 2 })
}

/// Both planes have the step's number in their middle, among zeros. Each reward is 1.
fn filled(mut replay: Replay) -> Replay {
    let image = |step: u8| [0, 0, 0, 0, step, 0, 0, 0, 0].repeat(2);
    for step in 1..30 {
        let [now, next] = [image(step), image(step + 1)];
        replay
            .push(0, Transition::new(Values::new(&now), Values::new(&[0i64]), 1.0, None, Values::new(&next)))
            .unwrap();
    }
    replay
}

#[test]
fn a_sample_has_the_discount_and_the_length_of_its_own_time() {
    let returns = ScheduledReturns::default()
        .discount(Schedule::linear((0, 0.5), (100, 1.0)))
        .n_step(Schedule::linear((0, 1.0), (50, 3.0)).then((100, 2.0)));
    let mut replay = filled(ReplayConfig::default().init_scheduled(&spec(), 1, &returns, Seed::new(0)).unwrap());
    for (steps, n, reward, discount) in [(0, 1, 1.0, 0.5), (50, 3, 2.3125, 0.421875), (999, 2, 2.0, 1.0)] {
        let batch = replay.sample(200, steps).unwrap();
        assert!(batch.reward == [reward; 200] && batch.discount == [discount; 200], "at {steps}");
        let middles = [&batch.observation, &batch.next_observation].map(|images| images.values().as_bytes()[4]);
        assert_eq!(middles[1] - middles[0], n);
    }
}

#[test]
fn each_observation_has_a_shift_of_its_own_for_all_its_planes() {
    let mut replay =
        filled(ReplayConfig::default().random_shift(1).init(&spec(), 1, Returns::default(), Seed::new(0)).unwrap());
    let batch = replay.sample(2000, 0).unwrap();
    let [now, next] = [&batch.observation, &batch.next_observation].map(|images| {
        let lit_pixel = |image: &[u8]| {
            assert!(image[..9] == image[9..] && image.iter().filter(|pixel| **pixel > 0).count() == 2);
            image.iter().position(|pixel| *pixel > 0)
        };
        Vec::from_iter(images.values().as_bytes().chunks(18).map(lit_pixel))
    });
    assert_eq!(HashSet::<_>::from_iter(now.into_iter().zip(next)).len(), 81);
    assert_eq!(replay.latest(&[1]).unwrap().observation.values().as_bytes()[4], 29);
}
