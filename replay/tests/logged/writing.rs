//! What is written is what is read.

use rand::RngExt;
use rlburn_core::{End, EnvSpec, Seed, Space, Transition};
use rlburn_replay::{Dataset, DatasetConfig, DatasetWriter, LoggedColumns};

use crate::{contents, read_with};

/// Of three episodes that take turns, one terminates, one is cut off and one is unfinished. Those of images span lines.
#[test]
fn interleaved_episodes_come_back_exactly() {
    const STEPS: usize = 60;
    let image = Space::Image { frames: 1, channels: 3, height: 300, width: 280 };
    let dice = Space::MultiDiscrete { counts: vec![6, 20] };
    for space in [Space::Discrete { count: 9 }, dice, Space::symmetric(&[1.0; 3]), image] {
        let (spec, mut rng) = (EnvSpec::new("any", space.clone(), Space::Discrete { count: 5 }), Seed::new(0).rng());
        let (mut seen, mut actions) = (space.zeros(STEPS + 3), spec.action.zeros(STEPS));
        seen.values_mut().split(STEPS + 3).for_each(|member| space.sample(&mut rng, member).unwrap());
        actions.values_mut().split(STEPS).for_each(|action| spec.action.sample(&mut rng, action).unwrap());
        let values = Vec::from_iter((0..STEPS).map(|_| f64::from(rng.random_range(1u8..=8)) / 8.0));
        let mut ends = [None; STEPS];
        ends[STEPS - 2..].copy_from_slice(&[Some(End::Terminated), Some(End::Truncated)]);

        let mut writer = DatasetWriter::new(Vec::new(), &spec, Seed::new(0));
        for (index, end) in ends.into_iter().enumerate() {
            let (observation, next_observation, value) = (seen.item(index), seen.item(index + 3), values[index] as f32);
            let step = Transition::new(observation, actions.item(index), value, end, next_observation);
            writer.push(index % 3, step, Some(value)).unwrap();
        }
        let text = writer.finish().unwrap();
        assert_eq!(text.split_inclusive(|byte| *byte == b'\n').count() > 3, matches!(space, Space::Image { .. }));
        let read = read_with(&DatasetConfig::default(), &spec, text).unwrap();

        let ids = Vec::from_iter((0..STEPS as u64).map(|index| index % 3));
        let columns =
            LoggedColumns::new(seen.items(0..STEPS), actions.values(), &values, &ends, seen.items(3..STEPS + 3));
        let columns = columns.with_probabilities(&values).with_episode_ids(&ids);
        assert!(Dataset::from_columns(&spec, columns.with_times(&[0; STEPS])).is_err());
        let built = Dataset::from_columns(&spec, columns).unwrap();
        assert_eq!((read.episodes().len(), read.unfinished_episodes()), (2, 1));
        assert!(read.steps() == built.steps() && read.actions() == built.actions());
        assert!(matches!(space, Space::Image { .. }) || contents(&read) == contents(&built));
        let all = |data: &Dataset| data.observations(0..data.distinct_observations());
        assert!(all(&read) == all(&built));
    }
}
