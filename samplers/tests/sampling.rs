//! Samplers and evaluation, on environments whose every step is known.

use rlburn_core::{
    End, Env, EnvSpec, Result, Rng, Samples, Seed, Space, StateReader, StateWriter, Stateful, Step, Summary, Values,
    ValuesMut,
};
use rlburn_samplers::{BatchSampler, EvalConfig, RandomPolicy, Sampler, SamplerConfig};

/// Shows the steps taken in this episode, and lets `rule` say what step number `n` leads to. It declines to save.
struct Counter<R> {
    steps: u32,
    rule: R,
}

fn counter<R: Fn(u32) -> Step + Send>(rule: R) -> Result<Counter<R>> {
    Ok(Counter { steps: 0, rule })
}

impl<R> Stateful for Counter<R> {}

impl<R: Fn(u32) -> Step + Send> Env for Counter<R> {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("counter", Space::symmetric(&[1e6]), Space::Discrete { count: 1000 })
    }

    fn reset(&mut self, _: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.steps = 0;
        observation.write(&[0f32])
    }

    fn step(&mut self, _: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        self.steps += 1;
        observation.write(&[self.steps as f32])?;
        Ok((self.rule)(self.steps))
    }
}

fn plain(horizon: usize) -> SamplerConfig {
    SamplerConfig::default().horizon(horizon).decorrelation_steps(0)
}

fn collect(sampler: &mut BatchSampler) -> Result<Samples> {
    let mut policy = RandomPolicy::new(sampler.spec(), Seed::new(0));
    let mut samples = sampler.samples(&policy);
    sampler.collect(&mut policy, 0, &mut samples).map(|()| samples)
}

fn floats(values: Values<'_>) -> &[f32] {
    values.as_slice().unwrap()
}

fn short_cartpoles(config: &SamplerConfig, seed: u64) -> BatchSampler {
    config.init(|_| rlburn_envs::make("cartpole")?.with_limit(20), Seed::new(seed)).unwrap()
}

#[test]
fn serial_parallel_and_alternating_samplers_give_the_same_samples() {
    let config = SamplerConfig::default().envs(5).horizon(100);
    let serial = collect(&mut short_cartpoles(&config.clone().workers(1), 3)).unwrap();
    assert!(serial.end.contains(&Some(End::Terminated)) && serial.end.contains(&Some(End::Truncated)));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for (workers, alternating) in [(0, false), (2, false), (9, false), (1, true), (0, true)] {
        let config = config.clone().workers(workers).alternating(alternating);
        assert_eq!(pool.install(|| collect(&mut short_cartpoles(&config, 3))).unwrap(), serial);
    }
}

#[test]
fn no_two_environments_or_seeds_start_alike() {
    let mut starts = Vec::new();
    for seed in 0..4 {
        let samples = collect(&mut short_cartpoles(&plain(1).envs(4), seed)).unwrap();
        starts.extend((0..4).map(|env| samples.inputs.observation.item(env).as_bytes().to_vec()));
    }
    starts.sort();
    starts.dedup();
    assert_eq!(starts.len(), 16);
}

#[test]
fn a_truncation_keeps_its_last_observation_and_clears_the_previous_step() {
    let make_env = |_| counter(|n| Step::new(n as f32).truncated_if(n == 3));
    let samples = collect(&mut plain(4).init(make_env, Seed::new(0)).unwrap()).unwrap();
    assert_eq!(floats(samples.inputs.observation.values()), [0., 1., 2., 0., 1.]);
    assert_eq!(floats(samples.transition(2).next_observation), [3.]);
    assert_eq!(samples.inputs.prev_reward, [0., 1., 2., 0., 1.]);
    assert_eq!(samples.inputs.first, [true, false, false, true, false]);
    let action = samples.action.values().as_slice::<i64>().unwrap();
    assert_eq!(samples.inputs.prev_action.values().as_slice::<i64>().unwrap(), [0, action[0], action[1], 0, action[3]]);
}

/// Row 0 of the second batch must be the fresh observation, not the old episode's last.
#[test]
fn with_wait_reset_an_ended_episode_idles_until_the_next_batch() {
    for alternating in [false, true] {
        let make_env = |env| counter(move |n| Step::new(n as f32).truncated_if(n == [2, 6][env]));
        let mut sampler =
            plain(4).envs(2).wait_reset(true).alternating(alternating).init(make_env, Seed::new(0)).unwrap();
        let (first, second) = (collect(&mut sampler).unwrap(), collect(&mut sampler).unwrap());
        assert_eq!(first.reward, [1., 1., 2., 2., 0., 3., 0., 4.]);
        assert_eq!(first.idle, [false, false, false, false, true, false, true, false]);
        assert_eq!((first.end[2], first.end[4]), (Some(End::Truncated), Some(End::Terminated)));
        assert_eq!((floats(first.transition(2).next_observation), first.episodes.len()), (&[2.0][..], 1));
        assert_eq!(floats(second.inputs.observation.items(0..4)), [0., 4., 1., 5.]);
        assert_eq!((&second.inputs.first[..2], second.episodes.len()), (&[true, false][..], 2));
    }
}

#[test]
fn three_lives_are_three_episodes_to_the_learner_and_one_game_in_the_log() {
    let make_env = |_| counter(|n| Step::new(1.0).with_score(7.0).life_lost_if(true).terminated_if(n == 3));
    let samples = collect(&mut plain(3).init(make_env, Seed::new(0)).unwrap()).unwrap();
    assert_eq!((&samples.reward[..], &samples.end[..]), (&[1.0; 3][..], &[Some(End::Terminated); 3][..]));
    assert_eq!(samples.episodes.iter().map(|episode| episode.score).collect::<Vec<_>>(), [21.0]);
}

#[test]
fn decorrelation_spreads_the_episodes_and_counts_in_their_statistics() {
    let make_env = |_| counter(|n| Step::new(1.0).terminated_if(n == 6));
    let samples =
        collect(&mut plain(5).envs(100).decorrelation_steps(5).init(make_env, Seed::new(0)).unwrap()).unwrap();
    let starts = Summary::of(floats(samples.inputs.observation.items(0..100)).iter().map(|&start| start.into()));
    assert_eq!((starts.min, starts.max), (1.0, 5.0));
    assert!(samples.episodes.len() == 100 && samples.episodes.iter().all(|episode| episode.length == 6));
}

#[test]
fn an_environment_that_panics_or_gives_nan_is_named() {
    let config = plain(10).envs(4);
    let unbuildable = |index| if index == 2 { panic!("no such level") } else { counter(|_| Step::new(0.0)) };
    let error = config.init(unbuildable, Seed::new(0)).err().unwrap();
    assert_eq!(error.to_string(), "environment 2 panicked: no such level");

    let panicking = |index| counter(move |n| if (index, n) == (3, 7) { panic!("out of fuel") } else { Step::new(0.0) });
    let error = collect(&mut config.init(panicking, Seed::new(0)).unwrap()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "at step 24, environment 3 (counter), after 6 steps of its episode, panicked: out of fuel"
    );

    let broken = |index| counter(move |_| Step::new(if index == 1 { f32::NAN } else { 0.0 }));
    let error = collect(&mut config.init(broken, Seed::new(0)).unwrap()).unwrap_err().to_string();
    assert!(error.starts_with("at step 0, environment 1 ") && error.contains("not finite"), "{error}");
}

#[test]
fn environments_with_different_spaces_are_refused() {
    for alternating in [false, true] {
        let make_env = |index: usize| rlburn_envs::make(["cartpole", "acrobot"][index]);
        let error = plain(1).envs(2).alternating(alternating).init(make_env, Seed::new(0)).err().unwrap();
        assert!(error.to_string().starts_with("environment 1 shows"), "{error}");
    }
}

fn copy_state(from: &BatchSampler, to: &mut BatchSampler) -> usize {
    let mut bytes = Vec::new();
    from.save(&mut StateWriter::new(&mut bytes)).unwrap();
    let mut source = &bytes[..];
    let mut state = StateReader::new(&mut source);
    to.restore(&mut state).unwrap();
    state.declined().len()
}

#[test]
fn a_restored_sampler_goes_on_in_mid_episode() {
    let config = SamplerConfig::default().envs(3).horizon(33);
    let (mut saved, mut restored) = (short_cartpoles(&config, 0), short_cartpoles(&config, 1));
    collect(&mut saved).unwrap();
    assert_eq!(copy_state(&saved, &mut restored), 0);
    assert_eq!(collect(&mut restored).unwrap(), collect(&mut saved).unwrap());
}

#[test]
fn an_environment_that_declines_to_save_starts_afresh() {
    let build = || plain(2).init(|_| counter(|_| Step::new(1.0)), Seed::new(0)).unwrap();
    let (mut saved, mut restored) = (build(), build());
    collect(&mut saved).unwrap();
    assert_eq!(copy_state(&saved, &mut restored), 1);
    assert_eq!(floats(collect(&mut restored).unwrap().inputs.observation.values()), [0., 1., 2.]);
}

fn scores<E: Env + 'static>(config: EvalConfig, make_env: impl Fn(usize) -> Result<E> + Sync) -> Vec<f64> {
    let mut evaluator = config.init(make_env, Seed::new(0)).unwrap();
    let mut policy = RandomPolicy::new(evaluator.spec(), Seed::new(0));
    evaluator.evaluate(&mut policy, 0).unwrap().iter().map(|episode| episode.score).collect()
}

/// The first ten episodes to finish would all be short, with a mean of 1.
#[test]
fn short_episodes_get_no_extra_weight_in_an_evaluation() {
    let make_env = |index: usize| counter(move |n| Step::new(1.0).terminated_if(n == [1, 100][index]));
    assert_eq!(Summary::of(scores(EvalConfig::default().episodes(10).envs(2), make_env)).mean, 50.5);
}

#[test]
fn an_endless_episode_is_cut_off_and_counted() {
    let config = EvalConfig::default().episodes(5).envs(3).step_limit(40);
    assert_eq!(scores(config, |_| counter(|_| Step::new(1.0))), [40.0; 5]);
}
