//! From features to one value for each action, or for each atom of each action.

use std::f32::consts::FRAC_1_SQRT_2;

use rlburn_core::{Result, Rng};

use crate::burn::module::{Module, Param};
use crate::{Activation, Initializer, Linear, Mlp, ModelConfig, Role, Tensor, burn};

#[derive(Module, Debug)]
#[allow(clippy::large_enum_variant)] // A network has one.
pub(crate) enum Head {
    Plain(Mlp),
    Dueling(Dueling),
}

impl Head {
    pub(crate) fn new(
        config: &ModelConfig,
        inputs: usize,
        [actions, atoms]: [usize; 2],
        initializer: &mut Initializer,
    ) -> Result<Self> {
        let (hidden, scale) = (Mlp::new(inputs, &config.hidden_sizes, initializer)?, config.output_scale as f32);
        if !config.dueling {
            return hidden.with_output(actions * atoms, scale, initializer).map(Self::Plain);
        }
        Ok(Self::Dueling(Dueling {
            advantage_out: Linear::new(hidden.width(), actions * atoms, scale, initializer)?.without_bias(),
            advantage_hidden: hidden,
            advantage_bias: initializer.filled([atoms], 0.0),
            value: Mlp::new(inputs, &config.hidden_sizes, initializer)?.with_output(atoms, scale, initializer)?,
        }))
    }

    /// The head of a network in this `role`, on `features` features.
    pub(crate) fn for_role(
        config: &ModelConfig,
        role: Role,
        features: usize,
        initializer: &mut Initializer,
    ) -> Result<Self> {
        let mut shape = config.clone().dueling(config.dueling && role.values_choices);
        if role.is_critic {
            shape.hidden_sizes = shape.critic_hidden_sizes.take().unwrap_or(shape.hidden_sizes);
            shape.output_scale = shape.critic_output_scale.unwrap_or(shape.output_scale);
        }
        Self::new(&shape, features + role.extra_inputs, [role.outputs, 1], initializer)
    }

    /// `[N, A × atoms]`
    pub(crate) fn forward(&self, features: Tensor<2>, noise: &mut Option<Rng>) -> Tensor<2> {
        match self {
            Self::Plain(mlp) => mlp.forward_noisy(features, noise),
            Self::Dueling(dueling) => dueling.forward(features, noise),
        }
    }
}

/// Separate streams for the state's value and each action's advantage (Wang et al. 2016), as in rlpyt.
#[derive(Module, Debug)]
pub(crate) struct Dueling {
    advantage_hidden: Mlp,
    advantage_out: Linear,
    /// It cancels out. It is here so that rlpyt's files load whole.
    advantage_bias: Param<Tensor<1>>,
    value: Mlp,
}

impl Dueling {
    fn forward(&self, features: Tensor<2>, noise: &mut Option<Rng>) -> Tensor<2> {
        // Two streams send gradients into the torso, so each is scaled down.
        let features = scale_gradient(features, FRAC_1_SQRT_2);
        let hidden = self.advantage_hidden.forward_noisy(features.clone(), noise);
        let advantage = self.advantage_out.forward_noisy(hidden, Activation::Identity, noise);
        let value = self.value.forward_noisy(features, noise);
        let ([rows, atoms], [_, width]) = (value.dims(), advantage.dims());
        let advantage = advantage.reshape([rows, width / atoms, atoms]) + self.advantage_bias.val().unsqueeze();
        combine(value.reshape([rows, 1, atoms]), advantage).reshape([rows, width])
    }
}

/// `Q = V + A − mean(A)`, for `value` `[N, 1, atoms]` and `advantage` `[N, A, atoms]`.
fn combine(value: Tensor<3>, advantage: Tensor<3>) -> Tensor<3> {
    advantage.clone() + (value - advantage.mean_dim(1))
}

/// The values of `input`, through which `factor` of the gradient flows back.
fn scale_gradient(input: Tensor<2>, factor: f32) -> Tensor<2> {
    if !input.is_tracked() {
        return input;
    }
    let constant = input.clone().without_autodiff();
    (input - constant.clone()) * factor + constant
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, tensor, values};

    /// Subtracting the largest advantage instead would give (−4, −3, 1).
    #[test]
    fn the_mean_advantage_is_subtracted() {
        let cpu = Device::flex();
        let q = combine(tensor(&[1.0], [1, 1, 1], &cpu), tensor(&[1.0, 2.0, 6.0], [1, 3, 1], &cpu));
        assert_eq!(values(q), [-1.0, 0.0, 4.0]);
    }

    #[test]
    fn only_the_gradient_is_scaled() {
        let input = tensor(&[0.3, -7.0], [1, 2], &Device::flex().autodiff()).require_grad();
        let output = scale_gradient(input.clone(), 0.25);
        assert_eq!(values(input.grad(&output.clone().sum().backward()).unwrap()), [0.25, 0.25]);
        assert_eq!(values(output), [0.3, -7.0]);
    }
}
