//! The public layers, their activations and their initialisation, against known answers.

use std::f32::consts::SQRT_2;

use rlburn_core::{EnvSpec, Seed, Space, StateReader, StateWriter, Values};
use rlburn_models::burn::module::Module;
use rlburn_models::burn::{self};
use rlburn_models::{
    Activation, Conv2d, ConvShape, ConvStack, Device, Entry, Init, Initializer, LayerNorm, Linear, MaxPool2d,
    ModelConfig, Network, Observation, Pixels, QNetwork, StateDict, Tensor, device, tensor, values,
};

const ACTIVATIONS: [Activation; 5] =
    [Activation::Identity, Activation::Relu, Activation::Tanh, Activation::Elu, Activation::Gelu];

fn devices() -> Vec<Device> {
    ["cpu", "ndarray"].iter().filter_map(|name| device(name).ok()).collect()
}

fn initializer(init: Init, device: &Device) -> Initializer {
    Initializer::new(init, Seed::new(0), device)
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32]) {
    let is_near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

fn entry(key: &str, shape: &[usize], values: &[f32]) -> Entry {
    Entry { key: key.into(), shape: shape.to_vec(), values: values.to_vec() }
}

#[derive(Module, Debug)]
struct Torso {
    conv: Conv2d,
    pool: MaxPool2d,
    norm: LayerNorm,
}

impl Network for Torso {}

impl Torso {
    fn new(device: &Device) -> Self {
        let initializer = &mut initializer(Init::Pytorch, device);
        Self {
            conv: Conv2d::new(1, 2, 2, initializer).unwrap().with_stride(2).unwrap().with_padding(1),
            pool: MaxPool2d::new(2, 1, 0).unwrap(),
            norm: LayerNorm::new(2, initializer).unwrap(),
        }
    }
}

/// The approximation of GELU by tanh would give −0.04540 at −2.
#[test]
fn activations_and_their_slopes_are_pytorchs() {
    let answers = [
        (Activation::Tanh, [-0.96403, 0.0, 0.46212, 1.0], [0.07065, 1.0, 0.78645, 0.0]),
        (Activation::Elu, [-0.86466, 0.0, 0.5, 100.0], [0.13534, 1.0, 1.0, 1.0]),
        (Activation::Gelu, [-0.04550, 0.0, 0.34573, 100.0], [-0.08523, 0.5, 0.86750, 1.0]),
    ];
    for device in devices() {
        for (activation, outputs, slopes) in answers {
            // Enough copies for several of the kernel's tasks.
            let copies = 10_000;
            let input = tensor(&[-2.0, 0.0, 0.5, 100.0].repeat(copies), [copies, 4], &device.clone().autodiff());
            let input = input.require_grad();
            let output = activation.apply(input.clone());
            let gradients = (output.clone() * -1.0).sum().backward();
            assert_near(&values(output), &outputs.repeat(copies));
            assert_near(&values(-input.grad(&gradients).unwrap()), &slopes.repeat(copies));
            assert!(values(activation.apply(tensor(&[f32::NAN], [1], &device)))[0].is_nan());
        }
    }
}

#[test]
fn every_layer_applies_every_activation() {
    for device in devices() {
        let initializer = &mut initializer(Init::Kaiming, &device);
        let conv = Conv2d::new(2, 8, 2, initializer).unwrap();
        let linear = Linear::new(18, 8, 1.0, initializer).unwrap();
        let norm = LayerNorm::new(3, initializer).unwrap();
        let pixels = Pixels::new(&Vec::from_iter((0..18).map(|index| index * 14)), [1, 2, 3, 3], &device);
        let image = tensor(&Vec::from_iter((0..18).map(|index| (index as f32).sin())), [1, 3, 3, 2], &device);
        let layers: [&dyn Fn(Activation) -> Tensor<1>; 4] = [
            &|activation| conv.forward(image.clone(), activation).flatten(0, 3),
            &|activation| conv.forward_pixels(&pixels, activation).flatten(0, 3),
            &|activation| linear.forward(image.clone().flatten(1, 3), activation).flatten(0, 1),
            &|activation| norm.forward(image.clone().reshape([2, 3, 3]), activation).flatten(0, 2),
        ];
        for layer in layers {
            let sums = layer(Activation::Identity);
            assert!(values(sums.clone()).iter().any(|sum| *sum < -0.1));
            for activation in ACTIVATIONS {
                assert_near(&values(layer(activation)), &values(activation.apply(sums.clone())));
            }
        }
    }
}

#[test]
fn noisy_and_normalised_networks_differ_with_each_activation() {
    let cpu = Device::flex();
    let spec = EnvSpec::new("robot", Space::symmetric(&[1.0; 3]), Space::Discrete { count: 2 });
    let observation = Observation::new(&spec.observation, Values::new(&[0.9f32, -0.8, 0.7]), &cpu).unwrap();
    let small = ModelConfig::default().hidden_sizes(vec![8]);
    for config in [small.clone().noisy(true), small.layer_norm(true)] {
        let outputs = ACTIVATIONS.map(|activation| {
            let model = config.clone().activation(activation).init_q(&spec, Seed::new(0), &cpu).unwrap();
            let mut input = rlburn_models::QInput::from(&observation);
            input.noise = Some(Seed::new(1));
            values(model.forward(input).q)
        });
        for (index, output) in outputs.iter().enumerate() {
            assert!(!outputs[..index].contains(output), "{:?} repeats an earlier output", ACTIVATIONS[index]);
        }
    }
}

#[test]
fn weights_in_pytorchs_layout_give_pytorchs_outputs() {
    let entries = vec![
        entry("conv.weight", &[2, 1, 2, 2], &[1.0, 2.0, 3.0, 4.0, -5.0, -6.0, -7.0, -8.0]),
        entry("conv.bias", &[2], &[0.5, 0.0]),
        entry("norm.weight", &[2], &[2.0, 3.0]),
        entry("norm.bias", &[2], &[10.0, 0.0]),
    ];
    let weights = StateDict { entries };
    for device in devices() {
        let mut torso = Torso::new(&device);
        torso.import(&weights).unwrap();
        assert_eq!(torso.export(), weights);

        // With this stride and padding, each patch holds one pixel, in the opposite corner.
        let pixels = Pixels::new(&[255, 51, 102, 255], [1, 1, 2, 2], &device);
        let features = torso.conv.forward_pixels(&pixels, Activation::Identity);
        assert_eq!(features.dims(), [1, 2, 2, 2]);
        assert_near(&values(features.clone()), &[4.5, -8.0, 1.1, -1.4, 1.3, -2.4, 1.5, -5.0]);
        let pooled = torso.pool.forward(features);
        assert_near(&values(pooled.clone()), &[4.5, -1.4]);
        assert_near(&values(torso.norm.forward(pooled, Activation::Identity)), &[12.0, -3.0]);
    }
}

/// The four windows are the image's 2×2 corners. The last has a tie.
#[test]
fn pooling_ignores_its_padding_and_gives_the_first_maximum_the_gradient() {
    let pool = MaxPool2d::new(3, 2, 1).unwrap();
    for device in devices() {
        let image = [-9.0, -1.0, -9.0, -9.0, -9.0, -3.0, -2.0, -9.0, -3.0];
        let input = tensor(&image, [1, 3, 3, 1], &device.clone().autodiff()).require_grad();
        let output = pool.forward(input.clone());
        let gradients = (output.clone() * tensor(&[1.0, 2.0, 4.0, 8.0], [1, 2, 2, 1], &device)).sum().backward();
        assert_eq!(values(output), [-1.0, -1.0, -2.0, -3.0]);
        assert_eq!(values(input.grad(&gradients).unwrap()), [0.0, 3.0, 0.0, 0.0, 0.0, 8.0, 4.0, 0.0, 0.0]);
        assert!(values(pool.forward(tensor(&[1.0, f32::NAN, 2.0, 0.0], [1, 2, 2, 1], &device)))[0].is_nan());
    }
}

#[test]
fn wrong_sizes_are_errors_that_name_them() {
    let initializer = &mut initializer(Init::Orthogonal, &Device::flex());
    let refusals = [
        (Conv2d::new(0, 4, 3, initializer).map(drop), "input channels"),
        (Conv2d::new(4, 0, 3, initializer).map(drop), "output channels"),
        (Conv2d::new(4, 4, 0, initializer).map(drop), "kernel size"),
        (Conv2d::new(4, 4, 3, initializer).unwrap().with_stride(0).map(drop), "stride"),
        (Conv2d::new(usize::MAX, 4, 3, initializer).map(drop), "takes it past"),
        (MaxPool2d::new(0, 1, 0).map(drop), "kernel size"),
        (MaxPool2d::new(2, 0, 0).map(drop), "stride"),
        (MaxPool2d::new(3, 2, 2).map(drop), "padding"),
        (LayerNorm::new(0, initializer).map(drop), "width"),
        (LayerNorm::new(usize::MAX, initializer).map(drop), "width"),
    ];
    for (result, words) in refusals {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

/// Checks that the `[outputs, fan-in]` matrix has orthogonal rows or columns, whichever are fewer, of length `gain`.
#[track_caller]
fn assert_orthogonal(weight: &Entry, gain: f32) {
    let shape = [weight.shape[0], weight.values.len() / weight.shape[0]];
    let matrix = tensor(&weight.values, shape, &Device::flex()) / gain;
    let vectors = if shape[0] <= shape[1] { matrix } else { matrix.transpose() };
    let count = vectors.dims()[0];
    let identity = Vec::from_iter((0..count * count).map(|index| f32::from(index / count == index % count)));
    assert_near(&values(vectors.clone().matmul(vectors.transpose())), &identity);
}

#[test]
fn orthogonal_weights_have_ppos_gains_on_every_device() {
    let screens = Space::Image { frames: 2, channels: 1, height: 6, width: 6 };
    let spec = EnvSpec::new("game", screens, Space::Discrete { count: 3 });
    let config = ModelConfig::default().channels(vec![5]).kernel_sizes(vec![3]).strides(vec![1]).paddings(vec![0]);
    // A wide, a square and a tall matrix.
    let config = config.hidden_sizes(vec![37, 37, 50]).init(Init::Orthogonal).output_scale(0.01);
    let build = |seed, device: &Device| config.init_q(&spec, Seed::new(seed), device).unwrap().export();
    let tensors = build(0, &Device::flex());
    let gains = [SQRT_2, SQRT_2, SQRT_2, SQRT_2, 0.01];
    assert_eq!(tensors.entries.len(), 2 * gains.len());
    for (layer, gain) in tensors.entries.chunks(2).zip(gains) {
        assert_orthogonal(&layer[0], gain);
        assert!(layer[1].values.iter().all(|bias| *bias == 0.0));
    }
    assert!(devices().iter().all(|device| build(0, device) == tensors));
    assert_ne!(build(1, &Device::flex()), tensors);
}

/// The first layout of checkpoints permuted a tensor by the name of its struct, which was then another.
#[test]
fn a_stack_restores_the_first_layout_of_checkpoints() {
    let build = |init| {
        let shape = ConvShape { channels: 2, kernel_size: 2, stride: 1, padding: 0 };
        ConvStack::new([2, 4, 4], &[shape], &mut initializer(init, &Device::flex())).unwrap()
    };
    let saved = build(Init::Pytorch);
    let mut checkpoint = Vec::new();
    saved.save_state(&mut StateWriter::new(&mut checkpoint)).unwrap();
    let version = checkpoint.windows(7).position(|bytes| bytes == b"network").unwrap() + 7;
    assert_eq!(std::mem::replace(&mut checkpoint[version], 1), 2);
    let mut restored = build(Init::Xavier);
    restored.restore_state(&mut StateReader::new(&mut &checkpoint[..])).unwrap();
    assert_eq!(restored.export(), saved.export());
}
