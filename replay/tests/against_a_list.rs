//! Replay must give what a plain list of whole transitions gives.

use std::collections::HashMap;

use rand::RngExt;
use rlburn_core::{End, EnvSpec, Rng, Seed, Space, StateReader, StateWriter, Stateful, Transition, Values};
use rlburn_replay::{Replay, ReplayConfig, Returns};

const DISCOUNT: f64 = 0.5;

#[derive(Clone, Debug)]
struct Listed {
    observation: Vec<u8>,
    /// Unique, so that it tells which step a sample is.
    action: i64,
    reward: f32,
    end: Option<End>,
    next_observation: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    envs: usize,
    capacity: usize,
    n_step: usize,
    stack: usize,
    frame_bytes: usize,
    compress: bool,
    prioritized: bool,
}

const SMALL: Shape =
    Shape { envs: 1, capacity: 8, n_step: 3, stack: 1, frame_bytes: 1, compress: false, prioritized: false };

/// A replay, and the lists that it should agree with.
struct Pair {
    shape: Shape,
    replay: Replay,
    lists: Vec<Vec<Listed>>,
    stacks: Vec<Vec<u8>>,
    rng: Rng,
}

impl Shape {
    fn replay(self) -> Replay {
        let frames = Space::Image { frames: self.stack, channels: 1, height: 1, width: self.frame_bytes };
        let spec = EnvSpec::new("test", frames, Space::Discrete { count: 1 << 20 });
        let config = ReplayConfig::default()
            .size(self.capacity * self.envs)
            .compress(self.compress)
            .prioritized(self.prioritized);
        config.init(&spec, self.envs, Returns::new(DISCOUNT, self.n_step), Seed::new(1)).unwrap()
    }
}

impl Pair {
    fn new(shape: Shape, seed: u64) -> Self {
        let stacks = vec![vec![0; shape.stack * shape.frame_bytes]; shape.envs];
        Self { shape, replay: shape.replay(), lists: vec![Vec::new(); shape.envs], stacks, rng: Seed::new(seed).rng() }
    }

    /// Few kinds of frame, so that equal ones often follow each other by chance.
    fn frame(&mut self) -> Vec<u8> {
        let mut frame = vec![self.rng.random_range(0..3); self.shape.frame_bytes];
        frame[self.shape.frame_bytes / 2] = self.rng.random_range(0..3);
        frame
    }

    fn step(&mut self, env: usize, end: Option<End>) {
        let Shape { stack, frame_bytes, .. } = self.shape;
        let observation = self.stacks[env].clone();
        let next_observation = [&observation[frame_bytes..], &self.frame()].concat();
        self.stacks[env] = match end {
            None => next_observation.clone(),
            // Environments start with a black stack, or with copies of the first frame.
            Some(_) if self.rng.random() => [vec![0; (stack - 1) * frame_bytes], self.frame()].concat(),
            Some(_) => self.frame().repeat(stack),
        };
        let action = self.lists.iter().map(Vec::len).sum::<usize>() as i64;
        let reward = self.rng.random_range(-4..=4) as f32;
        self.push(env, Listed { observation, action, reward, end, next_observation });
    }

    fn push(&mut self, env: usize, step: Listed) {
        let action = [step.action];
        let [before, after] = [&step.observation, &step.next_observation].map(|own| Values::new(own));
        let transition = Transition::new(before, Values::new(&action), step.reward, step.end, after);
        self.replay.push(env, transition).unwrap();
        self.lists[env].push(step);
    }

    fn random_step(&mut self) {
        let env = self.rng.random_range(0..self.shape.envs);
        let end = [Some(End::Terminated), Some(End::Truncated)].get(self.rng.random_range(0..10)).copied().flatten();
        self.step(env, end);
    }

    /// The steps of each transition that may be sampled, by its action.
    fn sampleable(&self) -> HashMap<i64, Vec<Listed>> {
        let mut samples = HashMap::new();
        for list in &self.lists {
            for start in list.len().saturating_sub(self.shape.capacity)..list.len() {
                let ahead = &list[start..list.len().min(start + self.shape.n_step)];
                match ahead.iter().position(|step| step.end.is_some()) {
                    Some(last) => samples.insert(ahead[0].action, ahead[..=last].to_vec()),
                    None if ahead.len() == self.shape.n_step => samples.insert(ahead[0].action, ahead.to_vec()),
                    None => None,
                };
            }
        }
        samples
    }

    /// Checks `count` samples against the lists, and gives how often each drawable step came up.
    fn check(&mut self, count: usize) -> Vec<usize> {
        let (sampleable, batch) = (self.sampleable(), self.replay.sample(count, 0).cloned());
        assert_eq!([self.replay.can_sample(), batch.is_ok()], [!sampleable.is_empty(); 2]);
        let Ok(batch) = batch else { return Vec::new() };
        let priorities: Vec<f32> = (0..count).map(|_| self.rng.random_range(0.5..2.0)).collect();
        self.replay.set_priorities(&batch.ids, &priorities).unwrap();
        let mut counts: HashMap<i64, usize> = sampleable.keys().map(|&action| (action, 0)).collect();
        for index in 0..count {
            let action = batch.action.item(index).as_slice::<i64>().unwrap()[0];
            let steps = sampleable.get(&action).unwrap_or_else(|| panic!("step {action} sampled in {:?}", self.shape));
            *counts.entry(action).or_default() += 1;
            let last = steps.last().unwrap();
            let reward = steps.iter().rev().fold(0.0, |later, step| step.reward + DISCOUNT as f32 * later);
            assert_eq!(batch.observation.item(index).as_bytes(), steps[0].observation, "{:?}", self.shape);
            assert_eq!(batch.reward[index], reward);
            if last.end == Some(End::Terminated) {
                assert_eq!(batch.discount[index], 0.0);
            } else {
                assert_eq!(batch.discount[index], DISCOUNT.powi(steps.len() as i32) as f32);
                assert_eq!(batch.next_observation.item(index).as_bytes(), last.next_observation, "{:?}", self.shape);
            }
        }
        counts.into_values().collect()
    }
}

fn random_shape(rng: &mut Rng) -> Shape {
    let n_step = rng.random_range(1..=5);
    Shape {
        envs: rng.random_range(1..=3),
        capacity: n_step + rng.random_range(0..12),
        n_step,
        stack: rng.random_range(1..=4),
        // The large ones turn pages every few frames.
        frame_bytes: [1, 7, 20_000, 70_000][rng.random_range(0..4)],
        compress: rng.random(),
        prioritized: rng.random(),
    }
}

#[test]
fn any_shape_agrees_with_the_list_after_every_push() {
    for seed in 0..60 {
        let mut pair = Pair::new(random_shape(&mut Seed::new(seed).derive("shape").rng()), seed);
        for _ in 0..80 {
            pair.random_step();
            pair.check(6);
        }
    }
}

#[test]
fn a_small_ring_never_joins_its_newest_step_to_its_oldest() {
    let mut pair = Pair::new(SMALL, 0);
    for _ in 0..30 {
        pair.step(0, None);
        assert!(pair.check(200).iter().all(|&count| count > 0));
    }
}

#[test]
fn episodes_shorter_than_the_stack_replay_the_stacks_that_were_seen() {
    for stack in [1, 4] {
        let mut pair = Pair::new(Shape { stack, n_step: 1, ..SMALL }, 0);
        for length in [1, 2, 5].repeat(3) {
            (1..=length).for_each(|step| pair.step(0, (step == length).then_some(End::Truncated)));
            assert!(pair.check(200).iter().all(|&count| count > 0));
        }
    }
}

fn listed(action: i64, frames: [u8; 2], end: Option<End>) -> Listed {
    Listed { observation: vec![frames[0]], action, reward: 1.0, end, next_observation: vec![frames[1]] }
}

#[test]
fn a_time_limit_keeps_the_real_last_frame_not_the_reset_one() {
    let mut pair = Pair::new(Shape { n_step: 1, ..SMALL }, 0);
    pair.push(0, listed(0, [1, 2], None));
    pair.push(0, listed(1, [2, 3], Some(End::Truncated)));
    pair.push(0, listed(2, [100, 101], None));
    assert!(pair.check(100).iter().all(|&count| count > 0));
}

#[test]
fn no_return_crosses_a_gap() {
    let mut pair = Pair::new(SMALL, 0);
    pair.push(0, listed(0, [1, 2], None));
    pair.push(0, listed(1, [100, 101], None));
    pair.lists[0][0].end = Some(End::Truncated);
    assert_eq!(pair.check(10), [10]);
}

/// Sampling a ring buffer first, and then a step of it, would favour the short ring buffer's steps 4 to 1.
#[test]
fn rings_of_unequal_length_are_sampled_uniformly() {
    let mut pair = Pair::new(Shape { envs: 2, n_step: 1, ..SMALL }, 0);
    [0; 8].into_iter().chain([1; 2]).for_each(|env| pair.step(env, None));
    let counts = pair.check(10_000);
    // Each count is 1,000 with a standard deviation of 30.
    assert!(counts.len() == 10 && counts.iter().all(|count| (850..1150).contains(count)), "{counts:?}");
}

#[test]
fn each_frame_is_stored_once_and_a_full_ring_stops_growing() {
    let shape = Shape { capacity: 1000, stack: 4, frame_bytes: 7056, ..SMALL };
    let bytes_after = |shape: Shape, steps: usize| {
        let mut pair = Pair::new(shape, 0);
        (0..steps).for_each(|_| pair.step(0, None));
        pair.replay.bytes()
    };
    assert!(bytes_after(shape, 3000) < 1030 * 7056);
    assert!(bytes_after(Shape { compress: true, ..shape }, 3000) < 50 * 7056);
}

#[test]
fn a_restored_replay_goes_on_as_the_saved_one_does() {
    for seed in 0..20 {
        let shape = random_shape(&mut Seed::new(seed).derive("shape").rng());
        let (mut kept, mut restored) = (Pair::new(shape, seed), Pair::new(shape, seed));
        for pair in [&mut kept, &mut restored] {
            (0..3 * seed).for_each(|_| pair.random_step());
            pair.check(3);
        }
        let mut bytes = Vec::new();
        restored.replay.save(&mut StateWriter::new(&mut bytes)).unwrap();
        restored.replay = shape.replay();
        restored.replay.restore(&mut StateReader::new(&mut &bytes[..])).unwrap();

        let [kept, restored] = [kept, restored].map(|mut pair| {
            (0..20).for_each(|_| pair.random_step());
            pair.replay.sample(16, 0).unwrap().clone()
        });
        assert!(kept == restored, "{shape:?}");
        let mut larger = Shape { capacity: shape.capacity + 1, ..shape }.replay();
        assert!(larger.restore(&mut StateReader::new(&mut &bytes[..])).is_err());
    }
}

#[test]
fn what_does_not_fit_is_refused_and_changes_nothing() {
    let mut replay = SMALL.replay();
    let (frame, action) = (Values::new(&[1u8]), Values::new(&[0i64]));
    let step = |action, next_observation| Transition::new(frame, action, 0.0, None, next_observation);
    assert!(replay.push(1, step(action, frame)).is_err());
    assert!(replay.push(0, step(action, Values::new(&[1u8, 2]))).is_err());
    assert!(replay.push(0, step(Values::new(&[0f32, 0.0]), frame)).is_err());
    assert!(replay.is_empty());
}
