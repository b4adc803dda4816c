//! AdamW, RMSProp, and optimizers that are boxed or shared.

use rlburn_algos::{AdamConfig, Optimizer, RmsPropConfig, SharedOptimizer};
use rlburn_core::{Result, Schedule, StateReader, StateWriter};
use rlburn_models::{AnyTensor, Device, device};

/// The first is clipped.
const GRADIENTS: [[f32; 2]; 3] = [[3.0, 4.0], [-1.0, 0.5], [0.25, -2.0]];

fn devices() -> Vec<Device> {
    ["cpu", "ndarray"].iter().filter_map(|name| device(name).ok()).collect()
}

fn adam() -> AdamConfig {
    AdamConfig::default().learning_rate(Schedule::constant(0.1)).epsilon(0.01).max_gradient_norm(2.5).weight_decay(0.5)
}

fn rms_prop() -> RmsPropConfig {
    RmsPropConfig::default().learning_rate(Schedule::constant(0.1)).alpha(0.9).epsilon(0.01).max_gradient_norm(2.5)
}

fn centered_with_momentum() -> RmsPropConfig {
    rms_prop().centered(true).momentum(0.5)
}

fn boxed(optimizer: Result<impl Optimizer + 'static>) -> Box<dyn Optimizer> {
    Box::new(optimizer.unwrap())
}

/// The weights after a step for each gradient. A second parameter has no gradient, and must stay as it is.
fn train(optimizer: &mut impl Optimizer, weights: &[f32], gradients: &[[f32; 2]], device: &Device) -> Vec<f32> {
    let of = |values: &[f32]| AnyTensor::from_values(values, &[values.len()], device);
    let mut parameters = [of(weights), of(&[7.0])];
    for gradient in gradients {
        optimizer.step(&mut parameters, &vec![Some(of(gradient)), None], 0).unwrap();
    }
    assert_eq!(parameters[1].values(), [7.0]);
    parameters[0].values()
}

fn save(optimizer: &impl Optimizer) -> Vec<u8> {
    let mut bytes = Vec::new();
    optimizer.save(&mut StateWriter::new(&mut bytes)).unwrap();
    bytes
}

fn restore(optimizer: &mut impl Optimizer, mut bytes: &[u8]) -> Result<()> {
    optimizer.restore(&mut StateReader::new(&mut bytes))
}

/// The answers are those of `torch.optim`, after `clip_grad_norm_`.
#[test]
fn three_steps_are_pytorchs() {
    for device in devices() {
        let cases = [
            (boxed(adam().init_adamw()), [0.73444, -1.88447]),
            (boxed(rms_prop().init()), [0.82238, -2.16178]),
            (boxed(rms_prop().momentum(0.5).init()), [0.67939, -2.43491]),
            (boxed(rms_prop().centered(true).init()), [0.80609, -2.18431]),
            (
                boxed(centered_with_momentum().weight_decay(0.5).max_gradient_norm(f64::INFINITY).init()),
                [0.46374, -2.22870],
            ),
        ];
        for (mut optimizer, expected) in cases {
            let found = train(&mut optimizer, &[1.0, -2.0], &GRADIENTS, &device);
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?} is not {expected:?}");
            assert_eq!(optimizer.learning_rate(0), Some(0.1));
        }
    }
}

/// The variance tends to 0, and rounding takes it below that for some of these gradients.
#[test]
fn centered_rms_prop_stays_finite_under_a_steady_gradient() {
    let mut optimizer = rms_prop().alpha(0.5).centered(true).max_gradient_norm(f64::INFINITY).init().unwrap();
    for gradient in (1..40).map(|index| [0.37 * index as f32, -0.011 * index as f32]) {
        let weights = train(&mut optimizer, &[0.0; 2], &[gradient; 40], &Device::flex());
        assert!(weights.iter().all(|weight| weight.is_finite()), "{gradient:?}");
    }
}

#[test]
fn a_run_continues_exactly_after_a_restore_and_on_another_device() {
    let builders: [fn() -> Box<dyn Optimizer>; 3] =
        [|| boxed(adam().init_adamw()), || boxed(rms_prop().init()), || boxed(centered_with_momentum().init())];
    let cpu = Device::flex();
    for build in builders {
        let whole = train(&mut build(), &[1.0, -2.0], &GRADIENTS, &cpu);
        for device in devices() {
            let mut first = build();
            let halfway = train(&mut first, &[1.0, -2.0], &GRADIENTS[..2], &cpu);
            let mut restored = build();
            restore(&mut restored, &save(&first)).unwrap();
            assert_eq!(save(&restored), save(&first));
            assert_eq!(train(&mut restored, &halfway, &GRADIENTS[2..], &device), whole);
            assert_eq!(train(&mut first, &halfway, &GRADIENTS[2..], &device), whole);
        }
    }
}

#[test]
fn no_optimizer_restores_the_state_of_another() {
    let mut optimizers = [
        boxed(adam().init()),
        boxed(adam().init_adamw()),
        boxed(rms_prop().init()),
        boxed(centered_with_momentum().init()),
    ];
    let states = optimizers.each_ref().map(save);
    for (reader, optimizer) in optimizers.iter_mut().enumerate() {
        for (writer, state) in states.iter().enumerate() {
            assert_eq!(restore(optimizer, state).is_ok(), reader == writer, "{writer} into {reader}");
        }
    }
}

#[test]
fn rms_prop_refuses_damaged_averages() {
    let config = centered_with_momentum();
    let resume = |square: &[f32], mean: &[f32], velocity: &[f32]| {
        let mut bytes = Vec::new();
        let state = &mut StateWriter::new(&mut bytes);
        state.section("rmsprop", 1)?;
        state.settings(&config)?;
        state.value(&1usize)?;
        state.value(&(square, mean, velocity))?;
        let mut optimizer = config.init()?;
        restore(&mut optimizer, &bytes)?;
        let ones = AnyTensor::from_values(&[1.0; 2], &[2], &Device::flex());
        optimizer.step(&mut [ones.clone()], &vec![Some(ones)], 0)
    };
    let sound = [0.5; 2];
    assert!(resume(&sound, &sound, &sound).is_ok());
    assert!(resume(&[0.5, -0.5], &sound, &sound).is_err());
    assert!(resume(&[0.5, f32::NAN], &sound, &sound).is_err());
    assert!(resume(&sound, &[], &sound).is_err());
    assert!(resume(&sound, &sound, &[0.5]).is_err());
    assert!(resume(&sound, &sound, &[0.5, f32::INFINITY]).is_err());
    assert!(resume(&[0.5; 3], &[0.5; 3], &[0.5; 3]).is_err());
}

#[test]
fn rms_prop_names_a_setting_that_is_out_of_range() {
    let cases = [
        ("learning_rate", rms_prop().learning_rate(Schedule::constant(-1.0))),
        ("alpha", rms_prop().alpha(1.0)),
        ("epsilon", rms_prop().epsilon(0.0)),
        ("momentum", rms_prop().momentum(f64::NAN)),
        ("max_gradient_norm", rms_prop().max_gradient_norm(0.0)),
        ("weight_decay", rms_prop().weight_decay(-0.1)),
    ];
    for (key, config) in cases {
        assert!(config.init().unwrap_err().to_string().contains(&format!("`optimizer.{key}`")), "{key}");
    }
}

/// Each worker holds stale weights, so only the shared ones can give the answer.
#[test]
fn workers_that_take_turns_step_as_one_optimizer_does() {
    let cpu = Device::flex();
    let mut alone = centered_with_momentum().init().unwrap();
    let expected = train(&mut alone, &[1.0, -2.0], &GRADIENTS, &cpu);
    let mut workers = SharedOptimizer::for_workers(boxed(centered_with_momentum().init()), GRADIENTS.len());
    for (worker, gradient) in workers.iter_mut().zip(GRADIENTS) {
        train(worker, &[1.0, -2.0], &[gradient], &cpu);
    }
    assert_eq!(save(&workers[0]), save(&alone));
    assert!(save(&workers[1]).is_empty());

    let mut latest = [AnyTensor::from_values(&[0.0; 2], &[2], &cpu)];
    Optimizer::pull(&(Box::new(workers.remove(0)) as Box<dyn Optimizer>), &mut latest);
    assert_eq!(latest[0].values(), expected);
}
