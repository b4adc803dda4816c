//! Ranks do what one process does with all their samples. The test starts itself again, as each rank.

use rand::RngExt;
use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig};
use rlburn_algos::{AdamConfig, DataParallel, DqnConfig, Minibatch, OffPolicyConfig, Sampled};
use rlburn_core::{EnvSpec, Ranks, Schedule, Seed, Space};
use rlburn_models::{ModelConfig, QModel, device};
use rlburn_replay::{Batch, ReplayConfig, Returns};
use rlburn_runners::{Mpi, RunConfig};
use rlburn_samplers::{Sampler, SamplerConfig};

use crate::mpirun;

const SAMPLES: usize = 24;

fn agent(spec: &EnvSpec, exploration: &EpsilonGreedyConfig) -> DqnAgent<QModel> {
    let model = ModelConfig::default().hidden_sizes(vec![16]).init_q(spec, Seed::new(0), &device("cpu").unwrap());
    DqnAgent::new(model.unwrap(), exploration, spec, Seed::new(0)).unwrap()
}

/// The weights after some updates, each from this rank's share of the same samples. Steps are in proportion to their
/// gradients, which Adam would hide, and are clipped to `max_norm`.
fn learn(ranks: &Ranks, updates: usize, max_norm: f64) -> Vec<f32> {
    let image = Space::Image { frames: 2, channels: 1, height: 36, width: 36 };
    let (spec, len) = (EnvSpec::new("any", image, Space::Discrete { count: 3 }), SAMPLES / ranks.count());
    let adam = AdamConfig::default().learning_rate(Schedule::constant(0.3)).epsilon(1.0).max_gradient_norm(max_norm);
    let replay = ReplayConfig::default().size(100).init(&spec, 1, Returns::default(), Seed::new(0)).unwrap();
    let (loss, adam) = (DqnConfig::default().init().unwrap(), DataParallel::new(adam.init().unwrap(), ranks));
    let mut algorithm = OffPolicyConfig::default().init(loss, adam, replay).unwrap();
    let (mut agent, mut batch) = (agent(&spec, &EpsilonGreedyConfig::default()), Batch::new(&spec, len));
    for update in 0..updates {
        for row in 0..len {
            let rng = &mut Seed::new(1).nth(update * SAMPLES + ranks.rank() * len + row).rng();
            spec.observation.sample(rng, batch.observation.item_mut(row)).unwrap();
            spec.observation.sample(rng, batch.next_observation.item_mut(row)).unwrap();
            spec.action.sample(rng, batch.action.item_mut(row)).unwrap();
            (batch.reward[row], batch.discount[row]) = (rng.random_range(-1.0..2.0), 0.9);
        }
        let minibatch = Minibatch::new(&batch, &spec, agent.device()).unwrap();
        algorithm.update(&mut agent, Sampled::new(minibatch), 0).unwrap();
    }
    agent.weights().tensors.entries.into_iter().flat_map(|entry| entry.values).collect()
}

/// Each environment's fraction of actions that are not the greedy one.
fn exploration(ranks: &Ranks) -> Vec<f64> {
    let (seed, steps) = (ranks.own_seed(Seed::new(0)), 3000);
    let sampler = SamplerConfig::default().envs(6 / ranks.count()).horizon(steps);
    let sampler = sampler.init(|_| rlburn_envs::make("cartpole"), seed).unwrap();
    // ε rises from 0 halfway through the batch, if the clock counts those of all ranks.
    let epsilon = Schedule::linear((3 * steps as u64 - 1, 0.0), (3 * steps as u64, 1.0));
    let agent =
        agent(sampler.spec(), &EpsilonGreedyConfig::default().epsilon(epsilon).epsilon_final_min(Some(1.0 / 32.0)));
    let replay = ReplayConfig::default().size(20_000).init(sampler.spec(), sampler.envs(), Returns::default(), seed);
    let (loss, adam) =
        (DqnConfig::default().init().unwrap(), DataParallel::new(AdamConfig::default().init().unwrap(), ranks));
    let algorithm = OffPolicyConfig::default().init(loss, adam, replay.unwrap()).unwrap();
    let mut runner = RunConfig::default().init(sampler, agent, algorithm).unwrap();
    runner.advance().unwrap();
    assert_eq!(runner.progress().steps, 6 * steps as u64);

    let (samples, mut fractions) = (runner.samples(), vec![0.0; 6 / ranks.count()]);
    let (q, actions) = (samples.floats("q").unwrap(), samples.action.values().as_slice::<i64>().unwrap());
    for (item, (q, &action)) in q.chunks(2).zip(actions).enumerate() {
        fractions[item % samples.envs()] += f64::from(action != i64::from(q[1] > q[0])) / steps as f64;
    }
    ranks.gather(fractions).unwrap().concat()
}

#[test]
fn ranks_update_and_explore_as_one_process_does() {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_none() {
        for count in [2, 3] {
            let output = mpirun(count, std::env::current_exe().unwrap()).arg("as_one_process_does").output().unwrap();
            let text = String::from_utf8_lossy(&output.stdout);
            assert!(output.status.success() && text.matches(" 1 passed").count() == count, "{text}");
        }
        return;
    }
    let mpi = Mpi::start().unwrap();
    let (ranks, alone) = (mpi.ranks(), Ranks::default());
    let distance =
        |one: &[f32], other: &[f32]| one.iter().zip(other).map(|(one, other)| (one - other).abs()).fold(0.0, f32::max);
    for max_norm in [f64::INFINITY, 0.05] {
        let (together, expected) = (learn(&ranks, 3, max_norm), learn(&alone, 3, max_norm));
        assert!(ranks.gather(together.clone()).unwrap().iter().all(|of_rank| *of_rank == together));
        assert!(distance(&together, &expected) < 1e-5 && distance(&expected, &learn(&alone, 0, max_norm)) > 1e-2);
    }
    for (fraction, epsilon) in
        exploration(&ranks).into_iter().zip([1.0, 2.0, 4.0, 8.0, 16.0, 32.0].map(|own| own / 32.0))
    {
        assert!(
            (fraction / (epsilon / 4.0) - 1.0).abs() < 0.05 + 0.1 / f64::sqrt(epsilon),
            "{fraction} for ε = {epsilon}"
        );
    }
    mpi.finish();
}
