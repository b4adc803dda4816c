//! RMSProp (Tieleman and Hinton 2012; centered as by Graves 2013), as PyTorch has it, after clipping by one norm over
//! all gradients.

use rlburn_core::settings::{positive, within};
use rlburn_core::{Result, Schedule, StateReader, StateWriter, Stateful, settings};
use rlburn_kernels::{RmsPropAverages, RmsPropFactors, RmsPropStep, global_norm};
use rlburn_models::{AnyTensor, Gradients, Tensor};
use serde::{Deserialize, Serialize};

use crate::Optimizer;
use crate::gradients::with_weight_decay;
use crate::optimizer_state::{Averages, OptimizerState, tensor_like};

settings! {
    /// The settings of [`RmsProp`]. The defaults are PyTorch's, with the learning rate and the clipping of
    /// [`AdamConfig`](crate::AdamConfig).
    pub struct RmsPropConfig {
        /// The size of a step.
        learning_rate: Schedule = Schedule::constant(2.5e-4),
        /// α: the fraction of the running averages that each step keeps.
        alpha: f64 = 0.99,
        /// ε: added to the root of the average square.
        epsilon: f64 = 1e-8,
        /// μ: the fraction of each step that is repeated in the next.
        momentum: f64 = 0.0,
        /// Whether the gradient is divided by its standard deviation, rather than by its root mean square.
        centered: bool = false,
        /// Gradients are scaled down to this norm, taken over all of them. `inf` turns that off.
        max_gradient_norm: f64 = 10.0,
        /// This fraction of each weight is added to its gradient, before any clipping.
        weight_decay: f64 = 0.0,
    }
}

impl RmsPropConfig {
    /// Checks the settings, and builds RMSProp.
    pub fn init(&self) -> Result<RmsProp> {
        self.learning_rate.check("optimizer.learning_rate", 10.0)?;
        within("optimizer.alpha", self.alpha, 0.0..1.0)?;
        within("optimizer.epsilon", self.epsilon, 1e-12..=10.0)?;
        within("optimizer.momentum", self.momentum, 0.0..1.0)?;
        positive("optimizer.max_gradient_norm", self.max_gradient_norm, f64::INFINITY)?;
        within("optimizer.weight_decay", self.weight_decay, 0.0..=10.0)?;
        Ok(RmsProp { config: self.clone(), averages: OptimizerState::new() })
    }

    fn has_momentum(&self) -> bool {
        self.momentum > 0.0
    }

    /// Builds the averages that these settings use, on the device of `parameter`.
    fn place(&self, stored: AveragesV1, parameter: &AnyTensor) -> Result<RmsPropAverages> {
        Ok(RmsPropAverages {
            square: tensor_like(parameter, &stored.square)?,
            mean: self.centered.then(|| tensor_like(parameter, &stored.mean)).transpose()?,
            velocity: self.has_momentum().then(|| tensor_like(parameter, &stored.velocity)).transpose()?,
        })
    }

    /// Whether steps with these settings can have left such averages.
    fn could_give(&self, stored: &AveragesV1) -> bool {
        let fits = |values: &[f32], is_used: bool| {
            let len = if is_used { stored.square.len() } else { 0 };
            values.len() == len && values.iter().all(|value| value.is_finite())
        };
        stored.square.iter().all(|square| (0.0..f32::INFINITY).contains(square))
            && fits(&stored.mean, self.centered)
            && fits(&stored.velocity, self.has_momentum())
    }
}

/// The RMSProp optimizer, built by [`RmsPropConfig::init`]. Its averages live on the device of the parameters.
///
/// ```text
/// v ← α v + (1 − α) g²
/// m ← α m + (1 − α) g                 if centered, and otherwise 0
/// b ← μ b + g / (√(v − m²) + ε)
/// θ ← θ − learning_rate · b
/// ```
///
/// That is `torch.optim.RMSprop`. TensorFlow's differs: it adds ε under the root.
#[derive(Debug)]
pub struct RmsProp {
    config: RmsPropConfig,
    averages: OptimizerState<RmsPropAverages>,
}

impl Optimizer for RmsProp {
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>> {
        let config = &self.config;
        let gradients = with_weight_decay(gradients, parameters, config.weight_decay)?;
        let norm = global_norm(gradients.iter().flatten());
        let factors = RmsPropFactors {
            learning_rate: config.learning_rate.at(steps) as f32,
            fraction: (1.0 - config.alpha) as f32,
            epsilon: config.epsilon as f32,
            momentum: config.momentum as f32,
        };
        let step = RmsPropStep::new(factors, norm.clone(), config.max_gradient_norm as f32);
        let place = |stored, parameter: &AnyTensor| config.place(stored, parameter);
        step.apply_to_all(self.averages.beside(parameters, &gradients, place)?);
        Ok(norm)
    }

    fn reset(&mut self) {
        self.averages = OptimizerState::new();
    }

    fn learning_rate(&self, steps: u64) -> Option<f64> {
        Some(self.config.learning_rate.at(steps))
    }
}

/// What precedes the averages of each parameter in a checkpoint.
#[derive(Serialize, Deserialize)]
struct RmsPropV1 {
    parameters: usize,
}

/// The averages of one parameter in a checkpoint. One that the settings do not use is empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AveragesV1 {
    square: Vec<f32>,
    mean: Vec<f32>,
    velocity: Vec<f32>,
}

impl Averages for RmsPropAverages {
    type Stored = AveragesV1;

    fn stored(&self) -> AveragesV1 {
        AveragesV1 {
            square: self.square.values(),
            mean: self.mean.as_ref().map(AnyTensor::values).unwrap_or_default(),
            velocity: self.velocity.as_ref().map(AnyTensor::values).unwrap_or_default(),
        }
    }

    fn is_like(&self, parameter: &AnyTensor) -> bool {
        self.square.is_like(parameter)
    }
}

impl Stateful for RmsProp {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("rmsprop", 1)?;
        state.settings(&self.config)?;
        state.value(&RmsPropV1 { parameters: self.averages.parameters() })?;
        self.averages.write(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("rmsprop", 1)?;
        state.settings("optimizer", &self.config)?;
        let RmsPropV1 { parameters } = state.value()?;
        self.averages = OptimizerState::read(state, parameters, |stored| self.config.could_give(stored))?;
        Ok(())
    }
}
