//! Sequence replay must give what a plain list of the sampler's rows gives.

use rand::RngExt;
use rlburn_core::{Column, Dtype, End, EnvSpec, Rng, Samples, Seed, Space, StateReader, StateWriter, Stateful, Values};
use rlburn_replay::{ReplayConfig, Returns, SequenceBatch, SequenceConfig, SequenceReplay};

/// One row, as the sampler gave it. Its action is its number, plus 1.
#[derive(Clone, Copy, Debug)]
struct Row {
    /// A stack of two frames of one pixel.
    observation: [u8; 2],
    next_observation: [u8; 2],
    reward: f32,
    end: Option<End>,
    idle: bool,
}

struct Pair {
    shape: SequenceConfig,
    n_step: usize,
    config: ReplayConfig,
    replay: SequenceReplay,
    rows: Vec<Row>,
    rng: Rng,
}

fn spec() -> EnvSpec {
    EnvSpec::new("test", Space::Image { frames: 2, channels: 1, height: 1, width: 1 }, Space::Discrete { count: 300 })
}

impl Pair {
    fn new(shape: SequenceConfig, n_step: usize, config: ReplayConfig, rng: Rng) -> Self {
        let replay = config.init_sequences(&spec(), 1, Returns::new(0.5, n_step), shape, Seed::new(0)).unwrap();
        Self { shape, n_step, config, replay, rows: Vec::new(), rng }
    }

    fn random(seed: u64) -> Self {
        let mut rng = Seed::new(seed).rng();
        let [burn_in, length, interval, n_step] = [0..4, 1..6, 0..5, 1..4].map(|range| rng.random_range(range));
        let shape = SequenceConfig::default().burn_in_steps(burn_in).sequence_steps(length).state_interval(interval);
        let size = burn_in + length + n_step + interval.max(1) + rng.random_range(0..9);
        Self::new(
            shape,
            n_step,
            ReplayConfig::default().size(size).compress(rng.random()).prioritized(rng.random()),
            rng,
        )
    }

    fn random_row(&mut self) -> Row {
        let last = self.rows.last().copied();
        if last.is_some_and(|last| last.end.is_some()) && self.rng.random_bool(0.4) {
            return Row {
                observation: [0; 2],
                next_observation: [0; 2],
                reward: 0.0,
                end: Some(End::Terminated),
                idle: true,
            };
        }
        let observation =
            last.filter(|last| last.end.is_none()).map_or([0, self.rng.random()], |last| last.next_observation);
        let end = [End::Terminated, End::Truncated].get(self.rng.random_range(0..14)).copied();
        let (next_observation, reward) = ([observation[1], self.rng.random()], self.rng.random_range(1..9) as f32);
        Row { observation, next_observation, reward, end, idle: false }
    }

    /// The state is the row's number. Its Q is 10 for its action, and at best 100 times its number.
    fn push(&mut self, row: Row) -> usize {
        let columns = [Column::new("state", Dtype::F32, &[1]), Column::new("q", Dtype::F32, &[300])];
        let (mut samples, number) = (Samples::new(&spec(), &columns, 1, 1), self.rows.len());
        let is_cut = row.end == Some(End::Truncated);
        let shown_next = if is_cut { [77; 2] } else { row.next_observation };
        samples.inputs.observation.values_mut().write(&[row.observation, shown_next].concat()).unwrap();
        if is_cut {
            samples.keep_last_observation(0, Values::new(&row.next_observation)).unwrap();
        }
        samples.action.values_mut().write(&[number as i64 + 1]).unwrap();
        (samples.reward[0], samples.end[0], samples.idle[0]) = (row.reward, row.end, row.idle);
        samples.columns[0].values_mut().write(&[number as f32]).unwrap();
        let q = samples.columns[1].values_mut().into_slice::<f32>().unwrap();
        (q[0], q[number + 1]) = (100.0 * number as f32, 10.0);
        self.rows.push(row);
        self.replay.append(&samples).unwrap().len()
    }

    fn push_random(&mut self) -> usize {
        let row = self.random_row();
        self.push(row)
    }

    fn starts(&self) -> Vec<usize> {
        let oldest = self.rows.len().saturating_sub(self.config.size);
        let steps = self.shape.burn_in_steps + self.shape.sequence_steps + self.n_step - 1;
        let is_held = |start: &usize| (*start > oldest || oldest == 0) && start + steps <= self.rows.len();
        (0..self.rows.len()).step_by(self.shape.state_interval.max(1)).filter(is_held).collect()
    }

    /// A batch of the one sequence that starts at `start`.
    fn expected(&self, start: usize) -> SequenceBatch {
        let (burn_in, mut batch) =
            (self.shape.burn_in_steps, SequenceBatch::new(&spec(), self.shape, self.n_step, 1, 1));
        batch.state[0] = if self.shape.state_interval > 0 { start as f32 } else { 0.0 };
        batch.restarts[0] = self.rows[start..][..burn_in].iter().any(|row| row.end.is_some());
        for index in 0..batch.prev_reward.len() {
            let before = (start + index).checked_sub(1).map(|number| self.rows[number]);
            let is_last = index + 1 == batch.prev_reward.len() || index > burn_in && before.unwrap().end.is_some();
            let observation = match before.filter(|_| is_last) {
                // What follows a termination means nothing.
                Some(before) if before.end == Some(End::Terminated) => before.observation,
                Some(before) => before.next_observation,
                None => self.rows[start + index].observation,
            };
            batch.observation.item_mut(index).write(&observation).unwrap();
            if let Some(before) = before.filter(|before| is_last || before.end.is_none()) {
                batch.prev_reward[index] = before.reward;
                batch.prev_action.item_mut(index).write(&[(start + index) as i64]).unwrap();
            }
            if is_last {
                break;
            }
            let (number, trained) = (start + index, index.wrapping_sub(burn_in));
            if trained < self.shape.sequence_steps && !self.rows[number].idle {
                let ahead = &self.rows[number..][..self.n_step];
                let ahead =
                    &ahead[..ahead.iter().position(|row| row.end.is_some()).map_or(ahead.len(), |last| last + 1)];
                let goes_on = ahead[ahead.len() - 1].end != Some(End::Terminated);
                batch.action.item_mut(trained).write(&[number as i64 + 1]).unwrap();
                batch.reward[trained] = ahead.iter().rev().fold(0.0, |later, row| row.reward + 0.5 * later);
                batch.discount[trained] = f32::from(goes_on) * 0.5f32.powi(ahead.len() as i32);
                (batch.valid[trained], batch.bootstrap_row[trained]) = (true, trained + ahead.len());
            }
        }
        batch
    }

    fn sample(&mut self) -> SequenceBatch {
        let mut batch = self.replay.sample(1, 0).unwrap().clone();
        batch.ids[0] = Default::default();
        batch
    }
}

#[test]
fn any_shape_gives_the_lists_sequences_and_no_others() {
    for mut pair in (0..150).map(Pair::random) {
        for _ in 0..50 {
            let before = pair.starts();
            let completed = pair.push_random();
            assert_eq!(completed, pair.starts().iter().filter(|start| !before.contains(start)).count());
            let expected: Vec<SequenceBatch> = pair.starts().into_iter().map(|start| pair.expected(start)).collect();
            assert_eq!(pair.replay.can_sample(), !expected.is_empty());
            let found: Vec<SequenceBatch> = (0..25 * expected.len()).map(|_| pair.sample()).collect();
            assert!(found.iter().all(|found| expected.contains(found)), "{:?}: {found:?}\n{expected:?}", pair.shape);
            assert!(expected.iter().all(|expected| found.contains(expected)), "{:?}", pair.shape);
        }
    }
}

#[test]
fn a_restored_replay_goes_on_as_the_saved_one_does() {
    for seed in 0..20 {
        let [mut kept, mut restored] = [seed; 2].map(Pair::random);
        for _ in 0..2 * seed {
            kept.push_random();
        }
        let mut bytes = Vec::new();
        kept.replay.save(&mut StateWriter::new(&mut bytes)).unwrap();
        restored.replay.restore(&mut StateReader::new(&mut &bytes[..])).unwrap();
        (restored.rows, restored.rng) = (kept.rows.clone(), kept.rng.clone());
        for _ in 0..20 {
            assert_eq!(kept.push_random(), restored.push_random());
            assert_eq!(kept.replay.sample(5, 0).ok(), restored.replay.sample(5, 0).ok());
        }
    }
}

/// Rows 1 and 2 bootstrap from rows 3 and 4. Row 3 is followed by a termination, after which nothing counts.
#[test]
fn estimates_look_n_steps_ahead_and_stop_with_the_episode() {
    let shape = SequenceConfig::default().burn_in_steps(1).sequence_steps(6).state_interval(8);
    let mut pair = Pair::new(shape, 2, ReplayConfig::default().size(100), Seed::new(0).rng());
    for number in 0..8 {
        let end = (number == 4).then_some(End::Terminated);
        pair.push(Row { observation: [0; 2], next_observation: [0; 2], reward: 2.0, end, idle: false });
    }
    let id = pair.replay.sample(1, 0).unwrap().ids[0];
    let found = pair.replay.td_inputs(id, 1..7);
    let targets: Vec<f32> = found.iter().map(|step| step.reward + step.discount * step.next_value).collect();
    assert_eq!(targets, [3.0 + 0.25 * 300.0, 3.0 + 0.25 * 400.0, 3.0, 2.0]);
    assert!(found.iter().all(|step| step.q == 10.0));
}
