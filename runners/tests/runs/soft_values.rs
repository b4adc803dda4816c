//! The algorithms that have several networks must find values and policies that can be worked out on paper.

use rlburn_agents::{
    AveragedQConfig, DqnAgent, EpsilonGreedyConfig, Mode, NetworkAgent, OffPolicyAgent, OffPolicyNetworks, Options,
    OptionsConfig, SoftActorCriticConfig, SoftQConfig, TemperatureRule,
};
use rlburn_algos::{
    AveragedDqn, DqnConfig, Loss, MaxSqn, Minibatch, OffPolicyConfig, OptionCriticConfig, OptionReplay, ReplayBuffer,
    SacV, Sql,
};
use rlburn_core::{Env, EnvSpec, Schedule, Seed, Step, Summary};
use rlburn_envs::TimeLimit;
use rlburn_models::{AnyTensor, FeedForward, Learnable, Network, Observation, Role, device, tensor, values};
use rlburn_replay::{Batch, ReplayConfig, Returns};
use rlburn_runners::RunConfig;
use rlburn_samplers::{Sampler, SamplerConfig};

use crate::cells::{Cells, Dial};
use crate::setup::{acts, assert_near, falling_adam, small_model};

const STEPS: u64 = 6000;
const DISCOUNT: f32 = 0.5;
const SEED: u64 = 0;

fn exploring(epsilon: f64) -> EpsilonGreedyConfig {
    EpsilonGreedyConfig::default().epsilon(Schedule::constant(epsilon)).eval_epsilon(0.0)
}

fn fixed(alpha: f32) -> TemperatureRule {
    TemperatureRule::Scheduled(Schedule::constant(alpha.into()))
}

fn replay_config() -> ReplayConfig {
    ReplayConfig::default().size(STEPS as usize)
}

fn train<A: OffPolicyAgent, M: ReplayBuffer<A> + 'static, E: Env + 'static>(
    make_env: impl Fn() -> E + Sync,
    agent: A,
    loss: impl Loss<A, M::Minibatch> + 'static,
    memory: M,
) -> A {
    let parts = loss.parts(&agent);
    let pace = OffPolicyConfig::default().warmup_steps(200).target_period_updates(1).target_tau(0.1);
    let algorithm = pace.init(loss, falling_adam(1e-2, STEPS).init().unwrap(), memory).unwrap();
    let algorithm = parts.into_iter().fold(algorithm, |own, part| {
        own.with_optimizer(part, falling_adam(if part == "alpha" { 5e-2 } else { 1e-2 }, STEPS).init().unwrap())
    });
    let sampler = SamplerConfig::default().envs(4).init(|_| Ok(make_env()), Seed::new(SEED)).unwrap();
    let mut runner = RunConfig::default().steps(STEPS).init(sampler, agent, algorithm).unwrap();
    runner.train().unwrap();
    runner.into_agent()
}

fn train_on_replay<A: OffPolicyAgent, E: Env + 'static>(
    make_env: impl Fn() -> E + Sync,
    agent: A,
    loss: impl Loss<A> + 'static,
) -> A {
    let replay = replay_config().init(agent.spec(), 4, Returns::new(DISCOUNT.into(), 1), Seed::new(SEED)).unwrap();
    train(make_env, agent, loss, replay)
}

fn corridor() -> Cells {
    Cells::corridor(false)
}

fn all_cells() -> Observation {
    Observation::Vectors(tensor(&[1., 0., 0., 0., 1., 0., 0., 0., 1.], [3, 3], &device("cpu").unwrap()))
}

/// Value iteration on the corridor, with `value` in the place of the maximum: Q of both actions in each cell.
fn corridor_q(value: impl Fn([f32; 2]) -> f32) -> Vec<[f32; 2]> {
    let mut q = vec![[0.3, 1.0]];
    (0..2).for_each(|_| q.insert(0, [0.3, DISCOUNT * value(q[0])]));
    q
}

fn soft_maximum(q: [f32; 2], alpha: f32) -> f32 {
    alpha * ((q[0] / alpha).exp() + (q[1] / alpha).exp()).ln()
}

/// The probability of the second action under `softmax(q / α)`, and the entropy.
fn policy(q: [f32; 2], alpha: f32) -> (f32, f32) {
    let p = 1.0 / (1.0 + ((q[0] - q[1]) / alpha).exp());
    (p, -p * p.ln() - (1.0 - p) * (1.0 - p).ln())
}

#[test]
fn sql_reaches_the_values_of_soft_value_iteration_and_acts_from_their_softmax() {
    let (spec, cpu, model) = (corridor().spec(), device("cpu").unwrap(), small_model());
    let config = SoftQConfig::default().temperature(fixed(0.5));
    let agent = config.init(model.builder(&spec.observation, &cpu), &exploring(0.0), &spec, Seed::new(SEED)).unwrap();
    let (mut agent, expected) =
        (train_on_replay(corridor, agent, Sql::default()), corridor_q(|q| soft_maximum(q, 0.5)));
    assert_near(&values(agent.networks().critics[0].forward(&all_cells(), None)), &expected.concat(), 0.01);

    // Feeding the probabilities in as logits would give 0.53 for 0.57.
    let mean = |actions: Vec<f32>| [actions.iter().sum::<f32>() / actions.len() as f32];
    assert_near(&mean(acts(&mut agent, Mode::Sample, 20_000)), &[policy(expected[0], 0.5).0], 0.012);
    assert_eq!(mean(acts(&mut agent, Mode::Eval, 100)), [1.0]);
}

#[test]
fn max_sqn_adds_the_entropy_to_a_hard_maximum_with_critics_that_start_apart() {
    let (spec, cpu, model) = (corridor().spec(), device("cpu").unwrap(), small_model());
    let config = SoftQConfig::max_sqn().temperature(fixed(0.5));
    let agent = config.init(model.builder(&spec.observation, &cpu), &exploring(0.0), &spec, Seed::new(SEED)).unwrap();
    assert!(agent.networks().critics[0].export() != agent.networks().critics[1].export());
    let expected = corridor_q(|q| q[0].max(q[1]) + 0.5 * policy(q, 0.5).1);
    for critic in train_on_replay(corridor, agent, MaxSqn::default()).networks().critics.iter() {
        assert_near(&values(critic.forward(&all_cells(), None)), &expected.concat(), 0.01);
    }
}

#[test]
fn discrete_sac_v_reaches_the_values_and_the_policy_of_soft_value_iteration() {
    let (spec, cpu, model) = (corridor().spec(), device("cpu").unwrap(), small_model());
    let config = SoftActorCriticConfig::default().temperature(fixed(0.5));
    let agent = config.init(model.builder(&spec.observation, &cpu), &exploring(0.0), &spec, Seed::new(SEED)).unwrap();
    assert!(agent.networks().critics[0].export() != agent.networks().critics[1].export());
    let (agent, q) = (train_on_replay(corridor, agent, SacV::default()), corridor_q(|q| soft_maximum(q, 0.5)));
    let [q1, q2, value] = [0, 1, 2].map(|index| values(agent.networks().critics[index].forward(&all_cells(), None)));
    assert_near(&[q1, q2].concat(), &q.concat().repeat(2), 0.01);
    assert_near(&value, &Vec::from_iter(q.iter().map(|&q| soft_maximum(q, 0.5))), 0.01);
    let gaps =
        values(agent.networks().policy(&all_cells())).chunks(2).map(|logits| logits[1] - logits[0]).collect::<Vec<_>>();
    assert_near(&gaps, &Vec::from_iter(q.iter().map(|q| (q[1] - q[0]) / 0.5)), 0.03);
}

/// Its gradient is biased, so only the better action is asked for.
#[test]
fn the_gumbel_form_comes_to_prefer_the_better_action() {
    let bandit = || Cells::new(1, |_, action, _| (0, Step::new(action as f32).terminated_if(true)));
    let (spec, cpu, model) = (bandit().spec(), device("cpu").unwrap(), small_model());
    let config = SoftActorCriticConfig::default().gumbel(true).temperature(fixed(0.2));
    let agent = config.init(model.builder(&spec.observation, &cpu), &exploring(0.1), &spec, Seed::new(SEED)).unwrap();
    let mut agent = train_on_replay(bandit, agent, SacV::default());
    assert!(acts(&mut agent, Mode::Sample, 1000).iter().sum::<f32>() > 850.0);
}

/// The dial runs from 10 to 30, so a standard deviation of σ there has the entropy ln(σ / 10 · √(2πe)). The target of
/// −0.98 is σ = 0.91.
#[test]
fn continuous_sac_v_finds_the_best_action_within_the_bounds_and_keeps_its_target_entropy() {
    let (spec, cpu, model) = (Dial.spec(), device("cpu").unwrap(), small_model());
    for soft_clip in [false, true] {
        let config = SoftActorCriticConfig::default().soft_clip(soft_clip);
        let agent =
            config.init(model.builder(&spec.observation, &cpu), &exploring(0.0), &spec, Seed::new(SEED)).unwrap();
        let mut agent = train_on_replay(|| Dial, agent, SacV::default());
        let Summary { mean, std, .. } = Summary::of(acts(&mut agent, Mode::Sample, 2000).into_iter().map(f64::from));
        assert!((mean - Dial::BEST).abs() < 0.3 && (std - 0.91).abs() < 0.2, "{mean} ± {std}");
    }
}

#[test]
fn averaged_dqn_finds_the_optimal_values() {
    let (spec, cpu, model) = (corridor().spec(), device("cpu").unwrap(), small_model());
    let agent = AveragedQConfig::default().init(
        model.builder(&spec.observation, &cpu),
        &exploring(1.0),
        &spec,
        Seed::new(SEED),
    );
    let agent = train_on_replay(corridor, agent.unwrap(), AveragedDqn::default());
    assert_near(&values(agent.networks().average(&all_cells())), &corridor_q(|q| q[0].max(q[1])).concat(), 0.01);
}

/// Transitions from every cell to every cell.
fn all_moves(spec: &EnvSpec) -> Minibatch {
    let mut batch = Batch::new(spec, 9);
    batch.observation.values_mut().write(&[0i64, 1, 2].repeat(3)).unwrap();
    batch.next_observation.values_mut().write(&[0i64, 0, 0, 1, 1, 1, 2, 2, 2]).unwrap();
    batch.discount.fill(DISCOUNT);
    Minibatch::new(&batch, spec, &device("cpu").unwrap()).unwrap()
}

#[test]
fn with_one_snapshot_averaged_dqn_has_the_targets_of_dqn() {
    let (spec, cpu, model) = (corridor().spec(), device("cpu").unwrap(), small_model());
    let [first, later] = [1, 2].map(Seed::new);
    let mut dqn = DqnAgent::new(model.init_q(&spec, first, &cpu).unwrap(), &exploring(0.0), &spec, first).unwrap();
    let (build, config) = (model.builder(&spec.observation, &cpu), AveragedQConfig::default().snapshots(1));
    let mut averaged = config.init(&build, &exploring(0.0), &spec, first).unwrap();
    *dqn.online_mut() = Learnable::new(model.init_q(&spec, later, &cpu).unwrap());
    *averaged.online_mut() = Learnable::new(build(Role::valuing(2), later).unwrap());
    let mut errors = Vec::new();
    for _ in 0..2 {
        let of_dqn =
            DqnConfig::default().huber_delta(f64::INFINITY).init().unwrap().losses(&mut dqn, &all_moves(&spec));
        errors.push(values(AveragedDqn::default().losses(&mut averaged, &all_moves(&spec)).errors));
        assert_eq!(errors.last(), Some(&values(of_dqn.errors)));
        dqn.update_target(1.0);
        averaged.update_target(1.0);
    }
    assert!(errors[0] != errors[1]);
}

/// The mean of the maxima would be 3, and adding the online network would pick the first action.
#[test]
fn averaged_dqn_bootstraps_from_and_acts_on_the_mean_of_the_latest_snapshots() {
    let (spec, cpu, model) = (corridor().spec(), device("cpu").unwrap(), small_model().hidden_sizes(vec![]));
    let config = AveragedQConfig::default().snapshots(2);
    let mut agent =
        config.init(model.builder(&spec.observation, &cpu), &exploring(0.0), &spec, Seed::new(SEED)).unwrap();
    for (q, is_snapshot) in [([9.0, 9.0], true), ([0.0, 4.0], true), ([2.0, 0.0], true), ([5.0, 0.0], false)] {
        let constant =
            |own: &mut [AnyTensor]| (own[0], own[1]) = (own[0].with_values(&[0.0; 6]), own[1].with_values(&q));
        agent.online_mut().change_parameters(constant);
        if is_snapshot {
            agent.networks_mut().update_target(1.0);
        }
    }
    assert_eq!(values(AveragedDqn::default().losses(&mut agent, &all_moves(&spec)).errors), [5.0 - DISCOUNT * 2.0; 9]);
    assert_eq!(acts(&mut agent, Mode::Sample, 1), [1.0]);
}

fn train_options<E: Env + 'static>(make_env: impl Fn() -> E + Sync, config: &OptionsConfig) -> NetworkAgent<Options> {
    let (spec, cpu, model) = (make_env().spec(), device("cpu").unwrap(), small_model());
    let agent = config.init(model.builder(&spec.observation, &cpu), &spec, Seed::new(SEED)).unwrap();
    let replay =
        OptionReplay::new(&replay_config().size(400), &agent, 4, Returns::new(0.9, 1), Seed::new(SEED)).unwrap();
    let loss = OptionCriticConfig::default().init(&agent).unwrap();
    train(make_env, agent, loss, replay)
}

#[test]
fn option_critic_finds_the_best_options_values_and_actions() {
    // The first action ends the episode. Only the second, twice, pays.
    let lock = || {
        Cells::new(3, |cell, action, _| {
            (cell + 1, Step::new((cell * action) as f32).terminated_if(cell == 1 || action == 0))
        })
    };
    for interest in [false, true] {
        let config = OptionsConfig::default().options(2).interest(interest).option_epsilon(Schedule::constant(0.1));
        let q = values(train_options(lock, &config).networks().critic.forward(&all_cells(), None).max_dim(1));
        assert_near(&q[..2], &[0.9, 1.0], 0.05);
        assert_near(&acts(&mut train_options(|| Dial, &config), Mode::Eval, 1), &[Dial::BEST as f32], 1.0);
    }
}

/// Each option's policy is all but sure of the action with its own number, and terminates one time in four.
#[test]
fn an_option_is_picked_before_its_action_and_lasts_until_it_terminates_or_its_episode_ends() {
    let (spec, cpu, model) = (corridor().spec(), device("cpu").unwrap(), small_model().hidden_sizes(vec![]));
    let config = OptionsConfig::default().options(2).option_epsilon(Schedule::constant(1.0));
    let mut agent = config.init(model.builder(&spec.observation, &cpu), &spec, Seed::new(SEED)).unwrap();
    let constant = |bias: Vec<f32>| {
        move |own: &mut [AnyTensor]| {
            (own[0], own[1]) = (own[0].with_values(&vec![0.0; 3 * bias.len()]), own[1].with_values(&bias))
        }
    };
    agent.networks_mut().policies.change_parameters(constant(vec![50.0, 0.0, 0.0, 50.0]));
    agent.networks_mut().terminations.change_parameters(constant(vec![-3f32.ln(); 2]));

    let endless = |_| TimeLimit::new(Cells::new(3, |_, _, _| (0, Step::new(0.0))), 50);
    let mut sampler = SamplerConfig::default().envs(2).horizon(5000).init(endless, Seed::new(SEED)).unwrap();
    let mut samples = sampler.samples(&agent);
    sampler.collect(&mut agent, 0, &mut samples).unwrap();
    let (choices, tenures) = (samples.floats("choice").unwrap(), samples.floats("tenure").unwrap());
    let mut endings = 0;
    for item in 2..samples.steps() {
        let (option, steps) = (choices[2 * item], tenures[3 * item]);
        assert_eq!(samples.action.item(item).choice(2).unwrap(), option as usize);
        assert!(
            steps == 1.0
                || !samples.inputs.first[item]
                    && (option, steps - 1.0) == (choices[2 * item - 4], tenures[3 * item - 6])
        );
        endings += usize::from(steps == 1.0 && !samples.inputs.first[item]);
    }
    assert!(endings.abs_diff(9800 / 4) < 150, "{endings}");
}
