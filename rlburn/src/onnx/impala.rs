//! The layers of IMPALA's torso, from its tensors.

use rlburn_core::Space;
use rlburn_models::{Entry, ImpalaConfig};

use super::graph::Value;
use super::network::{Network, activate};
use super::proto::Attribute;
use super::spaces::Shown;

impl<'g> Network<'_, 'g> {
    pub(super) fn impala(&self, config: &ImpalaConfig, shown: &Shown<'g>) -> Value<'g> {
        let activated = |features| activate(features, self.config.activation);
        let mut parts = Vec::from_iter(shown.parts.iter().map(|(space, part)| match space {
            Space::Image { .. } => *part / 255.0,
            _ => *part,
        }));
        let mut features = parts[0];
        for stage in 0..config.channels.len() {
            features = pool(self.padded_conv(&format!("torso.stages.{stage}.conv"), features));
            for block in (0..config.blocks).map(|block| format!("torso.stages.{stage}.blocks.{block}")) {
                let hidden = self.padded_conv(&format!("{block}.first"), activated(features));
                features = features + self.padded_conv(&format!("{block}.second"), activated(hidden));
            }
        }
        parts[0] = if config.final_pool { pool(activated(features)) } else { activated(features) };
        self.graph.cat(&Vec::from_iter(parts.into_iter().map(|part| part.apply("Flatten"))))
    }

    fn padded_conv(&self, name: &str, input: Value<'g>) -> Value<'g> {
        let entry = |tensor: &str| self.tensors.get(&format!("{name}.{tensor}"));
        let sigma = entry("weight").zip(entry("spectral_norm.u")).map(|(weight, u)| spectral_norm(weight, u));
        let weight = self.tensor(&format!("{name}.weight")).map(|weight| sigma.map_or(weight, |sigma| weight / sigma));
        let inputs = Vec::from_iter([Some(input), weight, self.tensor(&format!("{name}.bias"))].into_iter().flatten());
        self.graph.node("Conv", &inputs, &[Attribute::ints("pads", &[1; 4])])
    }
}

fn pool(input: Value<'_>) -> Value<'_> {
    let window = [
        Attribute::ints("kernel_shape", &[3; 2]),
        Attribute::ints("strides", &[2; 2]),
        Attribute::ints("pads", &[1; 4]),
    ];
    input.graph.node("MaxPool", &[input], &window)
}

/// `‖W v‖ / ‖v‖`, where `v = Wᵀ u`, and W has a row for each output.
fn spectral_norm(weight: &Entry, u: &Entry) -> f32 {
    let dot = |left: &[f32], right: &[f32]| left.iter().zip(right).map(|(left, right)| left * right).sum::<f32>();
    let rows = weight.values.chunks(weight.values.len() / u.values.len());
    let mut v = vec![0.0; weight.values.len() / u.values.len()];
    for (row, factor) in rows.clone().zip(&u.values) {
        v.iter_mut().zip(row).for_each(|(sum, weight)| *sum += factor * weight);
    }
    (rows.map(|row| dot(row, &v).powi(2)).sum::<f32>() / dot(&v, &v)).sqrt()
}
