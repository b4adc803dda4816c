//! One network's layers, from its tensors under the keys of `docs/weights.md`.

use std::f32::consts::FRAC_1_SQRT_2;

use rlburn_core::Space;
use rlburn_models::{Activation, ImpalaConfig, ModelConfig, StateDict, level_cosines, midpoints};

use super::graph::{Graph, Value};
use super::proto::Attribute;
use super::spaces::Shown;
use super::state::State;

/// A network with a built-in torso. Its tensors must have come from one with these settings.
pub(super) struct Network<'a, 'g> {
    pub(super) graph: &'g Graph,
    pub(super) config: &'a ModelConfig,
    pub(super) impala: Option<&'a ImpalaConfig>,
    pub(super) tensors: StateDict,
}

impl<'g> Network<'_, 'g> {
    /// The outputs of a network that has no LSTM.
    pub(super) fn forward(&self, shown: &Shown<'g>) -> Value<'g> {
        self.head(self.torso(shown))
    }

    /// The outputs of one that has. Its LSTM is also shown any `previous` action and reward.
    pub(super) fn step(&self, shown: &Shown<'g>, previous: &[Value<'g>], state: &mut State<'g>) -> Value<'g> {
        let fc = self.first_of(["fc.", "conv.head."], "model.0.weight");
        let features = self.mlp(fc, self.torso(shown), 1);
        let input = self.graph.cat(&[&[features], previous].concat());
        self.head(state.carry(2 * self.config.lstm_size, |before| self.lstm(input, before)))
    }

    /// `[N, actions]`: the mean of implicit quantiles at evenly spaced levels, as in evaluation.
    pub(super) fn implicit_q(&self, shown: &Shown<'g>, actions: usize) -> Value<'g> {
        const EMBEDDING: &str = "level_embedding.linear";
        let ModelConfig { quantiles, cosines, .. } = *self.config;
        let width = self.tensors.get(&format!("{EMBEDDING}.bias")).map_or(0, |bias| bias.values.len());
        let waves = level_cosines(&midpoints(quantiles), cosines);
        let embedding = self.linear(EMBEDDING, self.graph.constant(&waves, &[quantiles, cosines])).apply("Relu");
        let outputs = self.head((self.torso(shown).reshape(&[1, width]) * embedding).reshape(&[width]));
        outputs.reshape(&[quantiles, actions]).sum(1).reshape(&[actions]) / quantiles as f32
    }

    pub(super) fn tensor(&self, key: &str) -> Option<Value<'g>> {
        self.tensors.get(key).map(|entry| self.graph.constant(&entry.values, &entry.shape))
    }

    /// The first of the `prefixes` under which there is this `key`, or else the last.
    fn first_of<const N: usize>(&self, prefixes: [&'static str; N], key: &str) -> &'static str {
        let has_key = |prefix: &&str| self.tensors.get(&format!("{prefix}{key}")).is_some();
        prefixes.into_iter().find(has_key).unwrap_or(prefixes[N - 1])
    }

    /// A node of `input` and of those of the tensors `keys` that there are.
    fn layer(&self, operator: &str, input: Value<'g>, keys: [String; 2], attributes: &[Attribute]) -> Value<'g> {
        let inputs = Vec::from_iter([input].into_iter().chain(keys.iter().filter_map(|key| self.tensor(key))));
        self.graph.node(operator, &inputs, attributes)
    }

    fn linear(&self, name: &str, input: Value<'g>) -> Value<'g> {
        self.layer("Gemm", input, weight_and_bias(name), &[Attribute::int("transB", 1)])
    }

    /// Over the last axis.
    fn layer_norm(&self, name: &str, input: Value<'g>) -> Value<'g> {
        self.layer("LayerNormalization", input, weight_and_bias(name), &[])
    }

    /// An `Mlp` with this many `hidden` layers, and any output layer.
    fn mlp(&self, prefix: &str, mut features: Value<'g>, hidden: usize) -> Value<'g> {
        let has_layer = |index: &usize| self.tensors.get(&format!("{prefix}model.{}.weight", 2 * index)).is_some();
        for index in (0..).take_while(has_layer) {
            features = self.linear(&format!("{prefix}model.{}", 2 * index), features);
            if index < hidden {
                if self.config.layer_norm {
                    features = self.layer_norm(&format!("{prefix}norm.{}", 2 * index), features);
                }
                features = activate(features, self.config.activation);
            }
        }
        features
    }

    fn torso(&self, shown: &Shown<'g>) -> Value<'g> {
        if let Some(config) = self.impala {
            return self.impala(config, shown);
        }
        let mut images = 0;
        let mut further_images = 0;
        let mut features = Vec::new();
        for (index, &(ref space, mut part)) in shown.parts.iter().enumerate() {
            if matches!(space, Space::Image { .. }) {
                if index == 0 {
                    part = self.convolutions(self.first_of(["conv.conv.conv.", "conv.conv."], "0.weight"), part);
                    part = self.scale_latents(part);
                } else {
                    part = self.convolutions(&format!("parts.{further_images}.conv."), part);
                    further_images += 1;
                }
                if self.config.conv_features.is_some() {
                    part = self.linear(&format!("conv_fc.{images}"), part).apply("Relu");
                }
                images += 1;
            }
            features.push(part);
        }
        self.graph.cat(&features)
    }

    fn convolutions(&self, prefix: &str, pixels: Value<'g>) -> Value<'g> {
        let config = self.config;
        let activation = if config.conv_features.is_some() { Activation::Relu } else { config.activation };
        let mut features = pixels / config.pixel_divisor as f32;
        for (index, (&stride, &padding)) in config.strides.iter().zip(&config.paddings).enumerate() {
            let name = format!("{prefix}{}", 2 * index);
            let geometry = [Attribute::ints("strides", &[stride; 2]), Attribute::ints("pads", &[padding; 4])];
            features = self.layer("Conv", features, weight_and_bias(&name), &geometry);
            if config.layer_norm {
                features = self.layer_norm(&format!("{name}.norm"), features.permute(&[1, 2, 0])).permute(&[2, 0, 1]);
            }
            features = activate(features, activation);
        }
        features.apply("Flatten")
    }

    /// `clamp(0.29 x / σ, 0, 10)`, with `model.normalize_conv_out`.
    fn scale_latents(&self, latents: Value<'g>) -> Value<'g> {
        let Some(variance) = self.tensors.get("conv_rms.var") else { return latents };
        (latents * (0.29 / variance.values[0].max(1e-6).sqrt())).clamp(0.0, 10.0)
    }

    /// One step from the state `before`, which is `h` and then `c`. Gives the new `h`, and the new state.
    fn lstm(&self, input: Value<'g>, before: Value<'g>) -> (Value<'g>, Value<'g>) {
        let size = self.config.lstm_size;
        let part = |parts: Value<'g>, index: usize| parts.columns(index * size..(index + 1) * size);
        let product = |of: &str, input| {
            let keys = ["weight", "bias"].map(|tensor| format!("lstm.{tensor}_{of}_l0"));
            self.layer("Gemm", input, keys, &[Attribute::int("transB", 1)])
        };
        let sums = product("ih", input) + product("hh", part(before, 0));
        let [input_gate, forget_gate, output_gate] = [0, 1, 3].map(|gate| part(sums, gate).apply("Sigmoid"));
        let c = forget_gate * part(before, 1) + input_gate * part(sums, 2).apply("Tanh");
        let h = output_gate * c.apply("Tanh");
        (h, self.graph.cat(&[h, c]))
    }

    /// `[N, outputs × atoms]`. Noisy layers use their mean weights.
    fn head(&self, features: Value<'g>) -> Value<'g> {
        let hidden = self.config.hidden_sizes.len();
        let dueling = self.first_of(["head.", ""], "advantage_bias");
        let [Some(output), Some(bias)] =
            ["advantage_out.weight", "advantage_bias"].map(|key| self.tensors.get(&format!("{dueling}{key}")))
        else {
            let prefix = self.first_of(["head.mlp.", "head.", "q_mlp.", "mlp.", ""], "model.0.weight");
            return self.mlp(prefix, features, hidden);
        };

        // The bias cancels out.
        let atoms = bias.values.len();
        let actions = output.shape[0] / atoms;
        let advantage = self.mlp(&format!("{dueling}advantage_hidden."), features, hidden);
        let advantage = self.linear(&format!("{dueling}advantage_out"), advantage).reshape(&[actions, atoms]);
        let value = self.mlp(&format!("{dueling}value."), features, hidden).reshape(&[1, atoms]);
        (value + advantage - advantage.sum(1) / actions as f32).reshape(&[actions * atoms])
    }
}

fn weight_and_bias(name: &str) -> [String; 2] {
    ["weight", "bias"].map(|tensor| format!("{name}.{tensor}"))
}

pub(super) fn activate(input: Value<'_>, activation: Activation) -> Value<'_> {
    match activation {
        Activation::Identity => input,
        Activation::Relu => input.apply("Relu"),
        Activation::Tanh => input.apply("Tanh"),
        Activation::Elu => input.apply("Elu"),
        Activation::Gelu => input * ((input * FRAC_1_SQRT_2).apply("Erf") + 1.0) * 0.5,
        other => unreachable!("the activation {other:?} has no operator"),
    }
}
