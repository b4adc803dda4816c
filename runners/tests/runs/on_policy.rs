//! The on-policy algorithms on problems whose answers are known, and A3C's workers.

use std::sync::Barrier;

use rlburn_agents::{ActorCritic, ActorCriticConfig, Agent, DqnAgent, EpsilonGreedyConfig, Mode, NetworkAgent};
use rlburn_algos::{OnPolicyConfig, PolicyGradientConfig, Pqn};
use rlburn_core::{Env, Result, Schedule, Seed, Step};
use rlburn_envs::TimeLimit;
use rlburn_models::{Observation, device, tensor, values};
use rlburn_runners::{RunConfig, RunFolder, Runner};
use rlburn_samplers::{Sampler, SamplerConfig};

use crate::cells::{Cells, Dial};
use crate::setup::{acts, assert_near, falling_adam, small_model};

type Actor = NetworkAgent<ActorCritic>;

const STEPS: u64 = 20_000;

fn actor(config: &ActorCriticConfig, env: &impl Env) -> Actor {
    let (spec, cpu, model) = (env.spec(), device("cpu").unwrap(), small_model());
    config.init(model.builder(&spec.observation, &cpu), &spec, Seed::new(0)).unwrap()
}

fn pace() -> OnPolicyConfig {
    OnPolicyConfig::default().discount(0.9).lambda(0.8)
}

fn trained<A: Agent>(mut runner: Runner<A>) -> A {
    runner.train().unwrap();
    runner.into_agent()
}

fn a3c<E: Env + 'static>(
    run: &RunConfig,
    workers: usize,
    make_env: impl Fn(usize) -> Result<E> + Sync,
) -> Runner<Actor> {
    let [of_actor, of_critic] = [3e-3, 1e-2].map(|rate| falling_adam(rate, STEPS).init_shared(workers).unwrap());
    let worker = |(index, (of_actor, of_critic))| {
        let (seed, loss) = (Seed::new(0).nth(index), PolicyGradientConfig::default().init().unwrap());
        let sampler =
            SamplerConfig::default().horizon(10).decorrelation_steps(0).init(|_| make_env(index), seed).unwrap();
        (sampler, pace().init(loss, of_actor, seed).unwrap().with_optimizer("critic", of_critic))
    };
    let agent = actor(&ActorCriticConfig::default(), &make_env(0).unwrap());
    run.init_workers(agent, of_actor.into_iter().zip(of_critic).enumerate().map(worker)).unwrap()
}

/// A2C, PPO with one network, and A3C on one and on four threads.
fn each_actor_critic<E: Env + 'static>(make_env: impl Fn(usize) -> Result<E> + Sync) -> [Actor; 4] {
    let run = RunConfig::default().steps(STEPS);
    let single = |is_ppo: bool| {
        let sampler = SamplerConfig::default().envs(4).horizon(8).init(&make_env, Seed::new(0)).unwrap();
        let loss =
            PolicyGradientConfig::default().ratio_clip(is_ppo.then_some(Schedule::constant(0.2))).init().unwrap();
        let pace = if is_ppo { pace().epochs(2).minibatches(2) } else { pace() };
        let algorithm = pace.init(loss, falling_adam(1e-2, STEPS).init().unwrap(), Seed::new(0)).unwrap();
        let agent = actor(&ActorCriticConfig::default().shared_network(is_ppo), &make_env(0).unwrap());
        run.init(sampler, agent, algorithm).unwrap()
    };
    [single(false), single(true), a3c(&run, 1, &make_env), a3c(&run, 4, &make_env)].map(trained)
}

/// The second action pays 1, for ever but for a time limit.
fn endless(_: usize) -> Result<TimeLimit<Cells>> {
    TimeLimit::new(Cells::new(1, |_, action, _| (0, Step::new(action as f32))), 5)
}

/// Were the limit a termination, the value would be below 3.
#[test]
fn actor_critics_find_the_best_action_and_its_value_through_a_time_limit() {
    for mut agent in each_actor_critic(endless) {
        assert!(acts(&mut agent, Mode::Sample, 1000).iter().sum::<f32>() > 970.0);
        let (_, value) = agent.networks().forward(&Observation::Vectors(tensor(&[1.0], [1, 1], agent.device())));
        assert_near(&values(value), &[10.0], 0.3);
    }
}

#[test]
fn actor_critics_find_the_best_continuous_action_within_the_bounds() {
    for mut agent in each_actor_critic(|_| Ok(Dial)) {
        assert_near(&[acts(&mut agent, Mode::Sample, 1000).iter().sum::<f32>() / 1000.0], &[Dial::BEST as f32], 0.7);
    }
}

/// With λ = 0 it is Q-learning, whose values do not depend on how it explores.
#[test]
fn pqn_finds_the_optimal_values_from_random_play() {
    for as_image in [false, true] {
        let (corridor, seed) = (Cells::corridor(as_image), Seed::new(0));
        let sampler =
            SamplerConfig::default().envs(4).horizon(8).init(|_| Ok(Cells::corridor(as_image)), seed).unwrap();
        let model = small_model().layer_norm(true).init_q(sampler.spec(), seed, &device("cpu").unwrap()).unwrap();
        let exploration = EpsilonGreedyConfig::default().epsilon(Schedule::constant(1.0));
        let agent = DqnAgent::new(model, &exploration, sampler.spec(), seed).unwrap();
        let algorithm =
            pace().discount(0.5).lambda(0.0).init(Pqn::default(), falling_adam(5e-3, STEPS).init().unwrap(), seed);
        let agent = trained(RunConfig::default().steps(STEPS).init(sampler, agent, algorithm.unwrap()).unwrap());
        let mut observations = corridor.spec().observation.zeros(3);
        (0..3).for_each(|cell| corridor.show(cell, observations.item_mut(cell)).unwrap());
        let q = values(agent.online(&agent.observe(observations.values()).unwrap()).q);
        assert_near(&q, &[0.3, 0.25, 0.3, 0.5, 0.3, 1.0], 0.02);
    }
}

#[test]
fn gradients_taken_on_six_threads_at_once_equal_the_serial_ones() {
    let (agent, start) = (actor(&ActorCriticConfig::default(), &Dial), Barrier::new(6));
    let gradients = |agent: &mut Actor, round: usize| {
        let observation = Observation::Vectors(tensor(&[round as f32 / 300.0], [1, 1], agent.device()));
        let (policy, value) = agent.networks_mut().tracked(&observation);
        let found = agent.networks_mut().learned.backward(&(policy.exp().sum() + value.square().sum()));
        Vec::from_iter(found.into_iter().map(|gradient| gradient.unwrap().values()))
    };
    let all_rounds = |mut agent: Actor| Vec::from_iter((0..300).map(|round| gradients(&mut agent, round)));
    let expected = all_rounds(agent.acting_copy(Seed::new(0)));
    std::thread::scope(|scope| {
        for copy in (0..6).map(|thread| agent.acting_copy(Seed::new(thread))) {
            scope.spawn(|| {
                start.wait();
                assert!(all_rounds(copy) == expected);
            });
        }
    });
}

#[test]
fn workers_take_every_step_once_and_a_panic_names_its_worker_and_leaves_the_checkpoint() {
    let (folder, run) =
        (tempfile::tempdir().unwrap(), RunConfig::default().steps(2000).log_every(500).checkpoint_every(1000));
    let outcome = a3c(&run, 3, endless).with_folder(RunFolder::create(folder.path()).unwrap()).train().unwrap();
    assert_eq!((outcome.steps, outcome.updates), (2000, 200));

    let resumed = |run: RunConfig, workers, make_env: fn(usize) -> Result<TimeLimit<Cells>>| {
        a3c(&run, workers, make_env).with_folder(RunFolder::open(folder.path()).unwrap()).train()
    };
    let faulty = |worker| {
        if worker == 2 { TimeLimit::new(Cells::new(1, |_, _, _| panic!("a loose wire")), 5) } else { endless(0) }
    };
    let error =
        resumed(run.clone().steps(1 << 40).log_every(500).checkpoint_every(0), 3, faulty).unwrap_err().to_string();
    assert!(error.contains("worker 2") && error.contains("a loose wire"), "{error}");
    assert!(resumed(run.clone().steps(3000), 2, endless).unwrap_err().to_string().contains("number of workers"));
    let outcome = resumed(run.steps(3000), 3, endless).unwrap();
    assert_eq!((outcome.resumed_at, outcome.steps, outcome.updates), (2000, 3000, 300));
}
