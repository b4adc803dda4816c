//! The settings that say what a network computes beside its weights.

use rlburn_core::{EnvSpec, Seed, Space, Values};
use rlburn_models::{Activation, Device, ModelConfig, Network, Observation, QNetwork, values};

/// The Q-value of one pixel of 51, through a convolution of two channels whose weights are 1 and −2 and an output layer
/// whose weights are the same. Biases are 0, and normalisation has no gain.
fn q(config: ModelConfig) -> f32 {
    let cpu = Device::flex();
    let pixel = Space::Image { frames: 1, channels: 1, height: 1, width: 1 };
    let spec = EnvSpec::new("pixel", pixel, Space::Discrete { count: 1 });
    let config = config.channels(vec![2]).kernel_sizes(vec![1]).strides(vec![1]).paddings(vec![0]).hidden_sizes(vec![]);
    let mut model = config.init_q(&spec, Seed::new(0), &cpu).unwrap();
    let mut tensors = model.export();
    for entry in tensors.entries.iter_mut().filter(|entry| !entry.key.contains("norm")) {
        entry.values = if entry.key.ends_with("weight") { vec![1.0, -2.0] } else { vec![0.0; entry.values.len()] };
    }
    model.import(&tensors).unwrap();
    let observation = Observation::new(&spec.observation, Values::new(&[51u8]), &cpu).unwrap();
    values(model.forward((&observation).into()).q)[0]
}

#[test]
fn convolutions_follow_the_activation_and_the_pixel_divisor() {
    let tanh = ModelConfig::default().activation(Activation::Tanh);
    for (config, expected) in [
        (ModelConfig::default(), 0.2),
        (ModelConfig::default().pixel_divisor(1.0), 51.0),
        (tanh.clone(), 0.2f32.tanh() + 2.0 * 0.4f32.tanh()),
        // Normalised, the two channels are 1 and −1.
        (tanh.layer_norm(true), 3.0 * 1f32.tanh()),
    ] {
        let found = q(config);
        assert!((found - expected).abs() < 1e-3, "{found} is not {expected}");
    }
}
