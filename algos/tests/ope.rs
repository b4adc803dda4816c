//! Off-policy evaluation, on problems whose values are known.

use rand::RngExt;
use rlburn_algos::{Estimates, EstimatorConfig, Fqe, FqeConfig, TargetPolicy, Unavailable};
use rlburn_core::{Array, End, EnvSpec, Result, Rng, Seed, Space, Values};
use rlburn_models::device;
use rlburn_replay::{Dataset, LoggedColumns};

const ENDED: Option<End> = Some(End::Terminated);

fn spec(states: usize) -> EnvSpec {
    EnvSpec::new("table", Space::Discrete { count: states }, Space::Discrete { count: 2 })
}

/// A state, an action, its probability, the reward, the next state and the end.
#[derive(Clone, Copy)]
struct Step(i64, i64, f64, f64, i64, Option<End>);

fn logs(states: usize, steps: &[Step], has_probabilities: bool) -> Dataset {
    let [seen, actions, next] =
        [0, 1, 2].map(|column| Vec::from_iter(steps.iter().map(|own| [own.0, own.1, own.4][column])));
    let (probabilities, rewards): (Vec<_>, Vec<_>) = steps.iter().map(|step| (step.2, step.3)).unzip();
    let ends = Vec::from_iter(steps.iter().map(|step| step.5));
    let columns = LoggedColumns::new(Values::new(&seen), Values::new(&actions), &rewards, &ends, Values::new(&next));
    Dataset::from_columns(
        &spec(states),
        if has_probabilities { columns.with_probabilities(&probabilities) } else { columns },
    )
    .unwrap()
}

/// For the policy that takes action 0 with these `probabilities`, one for each state.
fn fqe<'a>(config: &FqeConfig, probabilities: &'a [f64], seed: u64) -> Fqe<'a> {
    let (spec, row) = (spec(probabilities.len()), |state: &i64| {
        [probabilities[*state as usize], 1.0 - probabilities[*state as usize]]
    });
    let policy = move |states: Values<'_>| Ok(states.as_slice()?.iter().flat_map(row).map(|own| own as f32).collect());
    let (model, cpu) = (FqeConfig::model(&spec.observation), device("cpu").unwrap());
    config
        .init(TargetPolicy::new(&spec, policy).unwrap(), model.builder(&spec.observation, &cpu), Seed::new(seed))
        .unwrap()
}

fn judge(config: &FqeConfig, probabilities: &[f64], data: &Dataset) -> Estimates {
    let mut fqe = fqe(config, probabilities, 0);
    fqe.train(data).unwrap();
    EstimatorConfig::default().resamples(300).estimate(&mut fqe, data, Seed::new(0)).unwrap()
}

fn warns(estimates: &Estimates, words: &str) -> bool {
    estimates.warnings.iter().any(|warning| warning.contains(words))
}

/// A backup by the best action would give (2, 1), and one that stopped at the time limit (1, 0).
#[test]
fn a_state_that_loops_has_the_values_of_the_policy() {
    let cut = Some(End::Truncated);
    let data = logs(1, &[Step(0, 0, 0.5, 1.0, 0, cut), Step(0, 1, 0.5, 0.0, 0, cut)], true);
    for (seed, polyak) in [(0, 1.0), (1, 1.0), (2, 0.5)] {
        let mut fqe = fqe(&FqeConfig::default().discount(0.5).polyak(polyak).passes(Some(600)), &[0.5], seed);
        let losses = fqe.train(&data).unwrap();
        assert!(losses.len() == 600 && losses[599] < 1e-4 * losses[0]);
        let q = fqe.estimate_q(Values::new(&[0i64; 2]), &[0, 1]).unwrap();
        let value = fqe.estimate_v(Values::new(&[0i64])).unwrap()[0];
        assert!((q[0] - 1.5).abs() < 0.01 && (q[1] - 0.5).abs() < 0.01 && (value - 1.0).abs() < 0.01, "{q:?}");

        let estimates = EstimatorConfig::default().estimate(&mut fqe, &data, Seed::new(0)).unwrap();
        assert!(
            (estimates.doubly_robust.unwrap().value - 1.0).abs() < 0.01 && warns(&estimates, "a time limit cut off")
        );
    }
}

/// The ratios are (2, 0.5) and (0.5).
const TWO_EPISODES: [Step; 3] =
    [Step(0, 0, 0.25, 1.0, 1, None), Step(1, 0, 1.0, 2.0, 0, ENDED), Step(0, 1, 1.0, 4.0, 0, ENDED)];

#[test]
fn the_estimates_of_two_episodes_are_those_worked_out_on_paper() {
    let estimates = judge(&FqeConfig::default().discount(0.5), &[0.5; 2], &logs(2, &TWO_EPISODES, true));
    let (plain, weighted) = (estimates.importance.unwrap(), estimates.weighted_importance.unwrap());
    assert_eq!((estimates.behavior.mean, estimates.behavior.std), (3.0, 1.0));
    assert!((plain.value - 2.5).abs() < 1e-12 && (weighted.value - 34.0 / 15.0).abs() < 1e-12);
    assert!((plain.delta + 0.5).abs() < 1e-12 && (plain.gain.unwrap() - 2.5 / 3.0).abs() < 1e-12);
    assert!((plain.std - 0.5).abs() < 1e-12 && warns(&estimates, "so few episodes"));
}

#[test]
fn what_cannot_be_estimated_says_why() {
    let config = FqeConfig::default().discount(0.5);
    let bare = judge(&config, &[0.5; 2], &logs(2, &TWO_EPISODES, false));
    assert!(bare.direct.is_ok() && bare.effective_sample_size.is_none());
    assert_eq!([bare.doubly_robust, bare.importance, bare.weighted_importance], [Err(Unavailable::NoProbabilities); 3]);

    let unfitted = judge(&config.clone().passes(Some(0)), &[0.5; 2], &logs(2, &TWO_EPISODES, true));
    assert!(unfitted.importance.is_ok() && unfitted.direct == Err(Unavailable::NotFitted));

    let mut unlikely = [Step(0, 0, 1e-9, -1.0, 0, None); 50];
    unlikely[49].5 = ENDED;
    let overflown = judge(&config, &[1.0], &logs(1, &unlikely, true));
    assert_eq!(overflown.importance, Err(Unavailable::Overflow));
    assert!(overflown.direct.unwrap().gain.is_none());
}

#[test]
fn a_policy_that_gives_no_distribution_is_refused() {
    let error = fqe(&FqeConfig::default(), &[1.5, 0.5], 0).train(&logs(2, &TWO_EPISODES, true)).unwrap_err();
    assert!(error.to_string().contains("not probabilities that sum to 1"));
}

const STATES: usize = 5;
const DISCOUNT: f64 = 0.9;
/// The probability that any step is its episode's last.
const ENDING: f64 = 0.2;

/// An MDP that starts in state 0, with a policy to be judged and one that is logged.
struct Mdp {
    /// For each state and action, three next states that are as likely as each other.
    next: [[[usize; 3]; 2]; STATES],
    mean_rewards: [[f64; 2]; STATES],
    target: [f64; STATES],
    behavior: [f64; STATES],
}

impl Mdp {
    fn sample(rng: &mut Rng) -> Self {
        use std::array::from_fn;
        Self {
            next: from_fn(|_| from_fn(|_| from_fn(|_| rng.random_range(0..STATES)))),
            mean_rewards: from_fn(|_| [rng.random_range(1.0..2.0), rng.random_range(0.0..1.0)]),
            target: from_fn(|_| rng.random_range(0.6..0.8)),
            behavior: from_fn(|_| rng.random_range(0.4..0.5)),
        }
    }

    fn value(&self, probabilities: &[f64; STATES]) -> f64 {
        let backup = |values: [f64; STATES], _| {
            std::array::from_fn(|state| {
                let later = |action: usize| self.next[state][action].map(|next| values[next]).iter().sum::<f64>() / 3.0;
                let q = |action: usize| self.mean_rewards[state][action] + DISCOUNT * (1.0 - ENDING) * later(action);
                probabilities[state] * q(0) + (1.0 - probabilities[state]) * q(1)
            })
        };
        (0..200).fold([0.0; STATES], backup)[0]
    }

    fn play(&self, episodes: usize, rng: &mut Rng) -> Vec<Vec<Step>> {
        let episode = |_| {
            let (mut steps, mut state) = (Vec::<Step>::new(), 0);
            while steps.last().is_none_or(|step| step.5.is_none()) {
                let action = usize::from(!rng.random_bool(self.behavior[state]));
                let probability = [self.behavior[state], 1.0 - self.behavior[state]][action];
                let reward = self.mean_rewards[state][action] + rng.random_range(-0.5..0.5);
                let (next, end) =
                    (self.next[state][action][rng.random_range(0..3)], ENDED.filter(|_| rng.random_bool(ENDING)));
                steps.push(Step(state as i64, action as i64, probability, reward, next as i64, end));
                state = next;
            }
            steps
        };
        (0..episodes).map(episode).collect()
    }
}

#[test]
fn on_random_mdps_dm_and_dr_land_within_three_percent() {
    for seed in 0..4 {
        let mut rng = Seed::new(seed).rng();
        let mdp = Mdp::sample(&mut rng);
        let (exact, data) = (mdp.value(&mdp.target), logs(STATES, &mdp.play(20_000, &mut rng).concat(), true));
        let estimates = judge(&FqeConfig::default().discount(DISCOUNT).passes(Some(40)), &mdp.target, &data);
        assert!(estimates.behavior.mean < 0.93 * exact && estimates.warnings.is_empty(), "{estimates:?}");
        for estimate in [estimates.direct, estimates.doubly_robust] {
            assert!((estimate.unwrap().value / exact - 1.0).abs() < 0.03, "{estimate:?}, not {exact}");
        }
    }
}

/// Each trial has logs of its own, to which Q is fitted.
#[test]
fn the_interval_of_dr_covers_the_exact_value_about_95_times_in_100() {
    let covers = |seed: &u64| {
        let mut rng = Seed::new(*seed).rng();
        let mdp = Mdp::sample(&mut rng);
        let data = logs(STATES, &mdp.play(300, &mut rng).concat(), true);
        let config =
            FqeConfig::default().discount(DISCOUNT).passes(Some(15)).minibatch_size(Some(256)).learning_rate(0.01);
        let estimate = judge(&config, &mdp.target, &data).doubly_robust.unwrap();
        (estimate.low..estimate.high).contains(&mdp.value(&mdp.target))
    };
    let covered = (0..300).filter(covers).count();
    assert!((267..=296).contains(&covered), "{covered} of 300");
}

#[test]
fn the_order_of_episodes_changes_nothing_and_the_logged_policy_gets_its_own_return() {
    let mut rng = Seed::new(0).rng();
    let (mdp, config) = (Mdp::sample(&mut rng), FqeConfig::default().discount(DISCOUNT).passes(Some(2)));
    let mut episodes = mdp.play(100, &mut rng);
    let data = logs(STATES, &episodes.concat(), true);
    episodes.reverse();
    assert_eq!(
        judge(&config, &mdp.target, &data),
        judge(&config, &mdp.target, &logs(STATES, &episodes.concat(), true))
    );

    let own = judge(&config, &mdp.behavior, &data);
    assert!(own.importance.unwrap().delta.abs() < 1e-5 && own.weighted_importance.unwrap().delta.abs() < 1e-5);
    assert!((own.effective_sample_size.unwrap() - 100.0).abs() < 1e-3);
    assert!(warns(&own, "FQE has not settled") && !warns(&own, "barely cover"));
}

#[test]
fn logs_that_lack_the_policys_actions_get_a_warning() {
    let steps = [[Step(0, 1, 0.999, 0.0, 0, ENDED); 99].as_slice(), &[Step(0, 0, 0.001, 1.0, 0, ENDED)]].concat();
    let config = FqeConfig::default().discount(0.5).passes(Some(9));
    assert!(warns(&judge(&config, &[1.0], &logs(1, &steps, true)), "their 100 episodes are worth 1.0"));
    assert!(warns(&judge(&config, &[1.0], &logs(1, &steps[..99], false)), "it takes action 0, which they never do"));
}

/// Episodes of 4 steps, each in a random one of 4 states. The judged policy takes the last action in state 3, and
/// otherwise action 0. In an observation that is not discrete, noise blurs the state, so that none is seen twice.
struct Rooms {
    observation: Space,
    actions: usize,
}

impl Rooms {
    const STEPS: usize = 2000;

    fn all() -> [Self; 5] {
        let image = Space::Image { frames: 1, channels: 1, height: 4, width: 4 };
        [
            Self { observation: Space::Discrete { count: 4 }, actions: 2 },
            Self { observation: Space::Discrete { count: 4 }, actions: 18 },
            Self { observation: Space::symmetric(&[2.0; 6]), actions: 2 },
            Self { observation: Space::symmetric(&[2.0; 6]), actions: 5 },
            Self { observation: image, actions: 3 },
        ]
    }

    /// The element at the state's index is the brightest.
    fn observe(&self, states: &[usize], rng: &mut Rng) -> Array {
        let width = self.observation.elements();
        let lights = states.iter().flat_map(|&state| (0..width).map(move |element| f32::from(element == state)));
        let blurred = Vec::from_iter(lights.map(|light| light + rng.random_range(0.0..0.5)));
        let shape = self.observation.shape();
        match self.observation {
            Space::Discrete { .. } => Array::from_slice(&shape, &Vec::from_iter(states.iter().map(|&own| own as i64))),
            Space::Image { .. } => {
                Array::from_slice(&shape, &Vec::from_iter(blurred.iter().map(|own| (own * 160.0) as u8)))
            }
            _ => Array::from_slice(&shape, &blurred),
        }
        .unwrap()
    }

    fn greedy_actions(&self, observations: Values<'_>) -> Result<Vec<usize>> {
        let width = self.observation.elements();
        let is_last: Vec<bool> = match self.observation {
            Space::Discrete { .. } => observations.as_slice::<i64>()?.iter().map(|&state| state == 3).collect(),
            Space::Image { .. } => observations.as_bytes().chunks(width).map(|image| image[3] >= 160).collect(),
            _ => observations.as_slice::<f32>()?.chunks(width).map(|vector| vector[3] >= 1.0).collect(),
        };
        Ok(is_last.into_iter().map(|is_last| if is_last { self.actions - 1 } else { 0 }).collect())
    }

    /// The estimates from logs in which `behavior` gives each state's action, and its probability.
    fn judge(
        &self,
        behavior: impl Fn(usize, &mut Rng) -> (usize, f64),
        has_probabilities: bool,
        seed: u64,
    ) -> Estimates {
        let mut rng = Seed::new(seed).rng();
        let states = Vec::from_iter((0..=Self::STEPS).map(|_| rng.random_range(0..4)));
        let seen = self.observe(&states, &mut rng);
        let choices = states[..Self::STEPS].iter().map(|&state| behavior(state, &mut rng));
        let (actions, probabilities): (Vec<_>, Vec<_>) = choices.map(|(action, own)| (action as i64, own)).unzip();
        let ends = [None, None, None, ENDED].repeat(Self::STEPS / 4);
        let [now, next] = [0, 1].map(|start| seen.items(start..start + Self::STEPS));
        let columns = LoggedColumns::new(now, Values::new(&actions), &[1.0; Self::STEPS], &ends, next);
        let columns = if has_probabilities { columns.with_probabilities(&probabilities) } else { columns };
        let spec = EnvSpec::new("rooms", self.observation.clone(), Space::Discrete { count: self.actions });
        let data = Dataset::from_columns(&spec, columns).unwrap();

        let one_hot = |greedy| (0..self.actions).map(move |action| f32::from(action == greedy));
        let policy =
            TargetPolicy::new(&spec, |seen| Ok(self.greedy_actions(seen)?.into_iter().flat_map(one_hot).collect()));
        let model = FqeConfig::model(&spec.observation);
        let cpu = device("cpu").unwrap();
        let mut fqe = FqeConfig::default()
            .init(policy.unwrap(), model.builder(&spec.observation, &cpu), Seed::new(seed))
            .unwrap();
        EstimatorConfig::default().resamples(1).estimate(&mut fqe, &data, Seed::new(seed)).unwrap()
    }
}

/// An episode has state 3 with a probability of 1 − 0.75⁴ = 68%. A model finds most of those steps, and counts find
/// all.
#[test]
fn a_hole_in_one_state_gets_a_warning_in_every_kind_of_space() {
    for (rooms, seed) in Rooms::all().iter().zip(0..) {
        let behavior = |state, rng: &mut Rng| {
            let open = if state == 3 { rooms.actions - 1 } else { rooms.actions };
            (rng.random_range(0..open), 1.0 / open as f64)
        };
        let estimates = rooms.judge(behavior, false, seed);
        let example = format!("such as action {}", rooms.actions - 1);
        let warning = estimates
            .warnings
            .iter()
            .find(|own| own.contains(&example))
            .unwrap_or_else(|| panic!("{seed}: {estimates:?}"));
        let percent: u32 = warning.split([' ', '%']).find_map(|word| word.parse().ok()).unwrap();
        assert!((40..=75).contains(&percent), "{warning}");
    }
}

/// The probabilities claim a uniform policy, and the wanted action is common elsewhere, so the ratios have a mean above
/// 1.
#[test]
fn a_hole_gets_a_warning_whatever_probabilities_are_logged() {
    let behavior = |state, rng: &mut Rng| (usize::from(state != 3 && rng.random_bool(0.2)), 0.5);
    for (rooms, seed) in Rooms::all().iter().filter(|rooms| rooms.actions == 2).zip(0..) {
        assert!(warns(&rooms.judge(behavior, true, seed), "such as action 1 at the observation"));
    }
}

/// The logged policy prefers action 0 in state 3 too, but explores.
#[test]
fn logs_that_explore_every_state_get_no_warning_of_a_hole() {
    for (rooms, seed) in Rooms::all().iter().zip(0..) {
        for epsilon in [0.3, 1.0] {
            let behavior =
                |_, rng: &mut Rng| (if rng.random_bool(epsilon) { rng.random_range(0..rooms.actions) } else { 0 }, 1.0);
            let estimates = rooms.judge(behavior, false, seed);
            assert!(!warns(&estimates, "barely cover"), "{seed}: {estimates:?}");
        }
    }
}
