//! Columns come back beside the observations that they went in with.

use rand::RngExt;
use rlburn_core::{
    Column, Columns, Dtype, End, EnvSpec, Samples, Seed, Space, StateReader, StateWriter, Stateful, Values,
};
use rlburn_replay::{ReplayConfig, Returns, SequenceConfig};

const ENVS: usize = 2;

/// The main observation is a count. Its part is the count's negative, and the mask allows the count's parity.
fn spec() -> EnvSpec {
    let count = Space::symmetric(&[1e6]);
    EnvSpec::new("counts", count.clone(), Space::Discrete { count: 2 }).with_part("negative", count).with_action_mask()
}

fn write_columns(columns: &mut Columns, item: usize, count: f32) {
    columns.get_mut("negative").unwrap().item_mut(item).write(&[-count]).unwrap();
    columns
        .get_mut("action_mask")
        .unwrap()
        .item_mut(item)
        .write(&[0, 1].map(|action| u8::from(count as u32 % 2 == action)))
        .unwrap();
}

/// Batch number `number`, of 5 steps. The policy records twice the count, and a last observation ends in a half.
fn batch(number: usize) -> Samples {
    let recorded = [Column::new("twice", Dtype::F32, &[1]), Column::new("state", Dtype::F32, &[1])];
    let mut samples = Samples::new(&spec(), &recorded, 5, ENVS);
    let count_of = |item: usize| (number * 5 * ENVS + item) as f32;
    let end_of = |count: f32| {
        [Some(End::Terminated), Some(End::Truncated), None, None, None]
            [Seed::new(count as u64).rng().random_range(0..5)]
    };
    for item in 0..6 * ENVS {
        samples.inputs.observation.item_mut(item).write(&[count_of(item)]).unwrap();
        write_columns(&mut samples.inputs.columns, item, count_of(item));
        samples.inputs.first[item] = end_of(count_of(item) - ENVS as f32).is_some();
    }
    for item in 0..5 * ENVS {
        samples.columns[0].item_mut(item).write(&[2.0 * count_of(item)]).unwrap();
        samples.end[item] = end_of(count_of(item));
        if samples.end[item] == Some(End::Truncated) {
            let last = count_of(item) + 0.5;
            let mut columns = Columns::new(&spec().columns(), 1);
            write_columns(&mut columns, 0, last);
            samples.keep_last_observation(item, Values::new(&[last])).unwrap();
            samples.keep_last_columns(columns.view()).unwrap();
        }
    }
    samples
}

fn floats<'a>(columns: &'a Columns, name: &str) -> &'a [f32] {
    columns.get(name).unwrap().values().as_slice().unwrap()
}

#[track_caller]
fn assert_go_with(counts: &[f32], columns: &Columns) {
    for (item, &count) in counts.iter().enumerate() {
        assert_eq!(floats(columns, "negative")[item], -count);
        assert_eq!(columns.view().action_mask(item).unwrap()[count as usize % 2], 1);
    }
}

#[test]
fn transitions_have_them_for_now_and_next_through_a_wrapping_ring_and_a_checkpoint() {
    for compress in [false, true] {
        let build = || {
            let config = ReplayConfig::default().size(24).compress(compress);
            let replay = config.init(&spec(), ENVS, Returns::new(0.9, 3), Seed::new(0)).unwrap();
            replay.keeping(Column::new("twice", Dtype::F32, &[1])).unwrap()
        };
        let mut replay = build();
        let mut unbroken = build();
        for number in 0..30 {
            let mut saved = Vec::new();
            replay.save(&mut StateWriter::new(&mut saved)).unwrap();
            replay = build();
            replay.restore(&mut StateReader::new(&mut &saved[..])).unwrap();
            replay.append(&batch(number)).and_then(|()| unbroken.append(&batch(number))).unwrap();

            let sampled = replay.sample(16, 0).unwrap();
            assert_eq!(sampled, unbroken.sample(16, 0).unwrap());
            for (counts, columns) in
                [(&sampled.observation, &sampled.columns), (&sampled.next_observation, &sampled.next_columns)]
            {
                let counts: &[f32] = counts.values().as_slice().unwrap();
                assert_go_with(counts, columns);
                // After a truncation, the last value that was recorded stands in.
                assert!(
                    counts.iter().zip(floats(columns, "twice")).all(|(count, twice)| 2.0 * count.floor() == *twice)
                );
            }
        }
    }
}

#[test]
fn sequences_and_graphs_have_them_too() {
    let config = ReplayConfig::default().size(60);
    let shape = SequenceConfig::default().burn_in_steps(1).sequence_steps(2).state_interval(1);
    let mut sequences = config.init_sequences(&spec(), ENVS, Returns::default(), shape, Seed::new(0)).unwrap();
    let mut graph = config.init_graph(&spec(), ENVS, Returns::default(), 1, Seed::new(0)).unwrap();
    for number in 1..20 {
        sequences.append(&batch(number)).and(graph.append(&batch(number))).unwrap();

        let sampled = sequences.sample(8, 0).unwrap();
        let counts: &[f32] = sampled.observation.values().as_slice().unwrap();
        assert!(counts.iter().zip(floats(&sampled.columns, "negative")).all(|(count, negative)| *count == -negative));
        assert!(counts[0] > 0.0);

        let steps = &graph.sample(8).unwrap().transitions;
        assert_go_with(steps.observation.values().as_slice().unwrap(), &steps.columns);
        assert_go_with(steps.next_observation.values().as_slice().unwrap(), &steps.next_columns);
    }
}

#[test]
fn a_step_that_lacks_a_column_is_refused() {
    let replay = ReplayConfig::default().init(&spec(), ENVS, Returns::default(), Seed::new(0)).unwrap();
    let error = replay.keeping(Column::new("q", Dtype::F32, &[2])).unwrap().append(&batch(0)).unwrap_err();
    assert!(error.to_string().contains("the column `q`"), "{error}");
}
