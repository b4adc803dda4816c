//! The graph replay's values, against those worked out on paper and by value iteration.

use std::collections::BTreeMap;

use rand::RngExt;
use rlburn_core::{End, EnvSpec, Seed, Space, StateReader, StateWriter, Stateful, Transition, Values};
use rlburn_replay::{GraphReplay, ReplayConfig, Returns};

const ACTIONS: usize = 3;

fn graph(config: &ReplayConfig) -> GraphReplay {
    let spec = EnvSpec::new("any", Space::Discrete { count: 1000 }, Space::Discrete { count: ACTIONS });
    config.init_graph(&spec, 1, Returns::new(0.5, 1), 0, Seed::new(0)).unwrap()
}

fn push(replay: &mut GraphReplay, [from, action, to]: [i64; 3], reward: f32, end: Option<End>) {
    let [from, action, to] = [[from], [action], [to]];
    let [observation, action, next_observation] = [&from, &action, &to].map(|value| Values::new(value));
    replay.push(0, Transition::new(observation, action, reward, end, next_observation)).unwrap();
}

/// Q̂ of the seen actions of each state that is sampled, and whether it is informed.
fn sampled(replay: &mut GraphReplay, len: usize) -> BTreeMap<i64, ([Option<f32>; ACTIONS], bool)> {
    let batch = replay.sample(len).unwrap();
    let row = |index: usize| {
        std::array::from_fn(|action| batch.is_seen[ACTIONS * index + action].then(|| batch.q[ACTIONS * index + action]))
    };
    let states = batch.transitions.observation.values().as_slice::<i64>().unwrap();
    states.iter().enumerate().map(|(index, &state)| (state, (row(index), batch.is_informed[index]))).collect()
}

/// An unweighted mean of the two edges would give 2.
#[test]
fn an_actions_value_is_the_mean_over_its_visits() {
    let mut replay = graph(&ReplayConfig::default());
    for _ in 0..3 {
        push(&mut replay, [0, 0, 1], 0.0, None);
        push(&mut replay, [1, 1, 9], 2.0, Some(End::Terminated));
    }
    push(&mut replay, [0, 0, 9], 3.0, Some(End::Terminated));
    let found = sampled(&mut replay, 100);
    assert_eq!((found[&0], found[&1]), (([Some(1.5), None, None], true), ([None, Some(2.0), None], true)));
    assert_eq!((replay.states(), replay.density()), (2, 1.0));
}

/// Leaving the last acting state out of the sweep would leave every value at 0.
#[test]
fn one_episodes_end_carries_its_reward_to_its_start_and_a_time_limit_is_no_termination() {
    let mut replay = graph(&ReplayConfig::default().size(7));
    (0..4).for_each(|state| {
        push(&mut replay, [state, 0, state + 1], f32::from(state == 3) * 16.0, (state == 3).then_some(End::Terminated))
    });
    // These push the chain's steps out of what is sampled, so only the episode's end can have backed it up.
    (0..7).for_each(|_| push(&mut replay, [7, 2, 0], 0.0, Some(End::Truncated)));
    assert_eq!(sampled(&mut replay, 1)[&7], ([None, None, Some(1.0)], true));
    assert_eq!(replay.sample(1).unwrap().transitions.discount, [0.5]);

    push(&mut replay, [8, 0, 9], 0.0, Some(End::Truncated));
    assert_eq!(sampled(&mut replay, 200)[&8], ([Some(0.0), None, None], false));
}

#[test]
fn swept_to_convergence_the_values_are_those_of_value_iteration_on_the_counted_mdp() {
    let mut rng = Seed::new(0).rng();
    for _ in 0..20 {
        let (mut replay, states) = (graph(&ReplayConfig::default().compress(rng.random())), rng.random_range(1..12));
        let mut steps = Vec::new();
        for _ in 0..rng.random_range(1..80) {
            let step = [states, ACTIONS as i64, states].map(|count| rng.random_range(0..count));
            let (reward, end) = (
                rng.random_range(-1.0..1.0),
                [None, None, Some(End::Truncated), Some(End::Terminated)][rng.random_range(0..4)],
            );
            push(&mut replay, step, reward, end);
            steps.push((step, reward, end == Some(End::Terminated)));
        }
        let q = |values: &[f32], state: i64| -> [Option<f32>; ACTIONS] {
            std::array::from_fn(|action| {
                let own = steps.iter().filter(|([from, taken, _], ..)| (*from, *taken) == (state, action as i64));
                let returns: Vec<f32> = own
                    .map(|&([.., to], reward, ends)| reward + if ends { 0.0 } else { 0.5 * values[to as usize] })
                    .collect();
                (!returns.is_empty()).then(|| returns.iter().sum::<f32>() / returns.len() as f32)
            })
        };
        let mut values = vec![0.0; states as usize];
        for _ in 0..30 {
            values = (0..states)
                .map(|state| q(&values, state).into_iter().flatten().reduce(f32::max).unwrap_or(0.0))
                .collect();
            replay.sweep();
        }
        for (state, (found, _)) in sampled(&mut replay, 1000) {
            let agree = |(found, expected): (Option<f32>, Option<f32>)| {
                found.zip(expected).map_or(found == expected, |(a, b)| (a - b).abs() < 1e-5)
            };
            assert!(found.into_iter().zip(q(&values, state)).all(agree));
        }
    }
}

#[test]
fn steps_are_sampled_as_often_as_they_were_taken_with_their_own_rewards() {
    let mut replay = graph(&ReplayConfig::default());
    [1.0, 1.0, 1.0, 5.0].into_iter().for_each(|reward| push(&mut replay, [0, 0, 0], reward, None));
    let rewards = &replay.sample(8000).unwrap().transitions.reward;
    assert!(rewards.iter().filter(|&&reward| reward == 5.0).count().abs_diff(2000) < 150);
    assert_eq!(replay.novelty(), 0.0);
}

fn saved(replay: &GraphReplay) -> Vec<u8> {
    let mut bytes = Vec::new();
    replay.save(&mut StateWriter::new(&mut bytes)).map(|()| bytes).unwrap()
}

fn wander(replay: &mut GraphReplay, states: i64, steps: usize, seed: u64) {
    let mut rng = Seed::new(seed).rng();
    for _ in 0..steps {
        let end = rng.random_bool(0.01).then_some(End::Terminated).filter(|_| states > 100);
        push(replay, [states, ACTIONS as i64, states].map(|count| rng.random_range(0..count)), rng.random(), end);
    }
}

/// Every reward is new, no episode ends, and 40 states allow 4,800 moves.
#[test]
fn its_size_is_bounded_when_a_few_states_repeat_for_ever() {
    for states in [3, 40] {
        let mut replay = graph(&ReplayConfig::default().size(50));
        wander(&mut replay, states, 2000, 0);
        let early = saved(&replay).len();
        wander(&mut replay, states, 100_000, 1);
        assert!(saved(&replay).len() < early * 5 / 4);
    }
}

#[test]
fn a_restored_graph_goes_on_as_the_saved_one_does() {
    let [mut replay, mut restored] = [(); 2].map(|()| graph(&ReplayConfig::default().size(50)));
    wander(&mut replay, 200, 777, 0);
    restored.restore(&mut StateReader::new(&mut &saved(&replay)[..])).unwrap();
    for own in [&mut replay, &mut restored] {
        wander(own, 200, 333, 1);
    }
    assert_eq!(replay.sample(500).unwrap(), restored.sample(500).unwrap());
}
