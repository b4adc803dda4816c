//! Adam (Kingma and Ba 2015) and AdamW (Loshchilov and Hutter 2019), as PyTorch has them, after clipping by one norm
//! over all gradients.

use std::any::Any;

use rlburn_core::settings::{positive, within};
use rlburn_core::{Result, Schedule, StateReader, StateWriter, Stateful, settings};
use rlburn_kernels::{AdamStep, Moments, global_norm};
use rlburn_models::{AnyTensor, Gradients, Tensor};
use serde::{Deserialize, Serialize};

use crate::Optimizer;
use crate::gradients::with_weight_decay;
use crate::optimizer_state::{Averages, OptimizerState, tensor_like};

settings! {
    /// How gradients become steps. The defaults are those of rlpyt's DQN.
    pub struct AdamConfig {
        /// The size of a step.
        learning_rate: Schedule = Schedule::constant(2.5e-4),
        /// How slowly the averages of the gradient and of its square change.
        betas: [f64; 2] = [0.9, 0.999],
        /// Added to the root of the average square. rlpyt takes 0.01 over the batch size.
        epsilon: f64 = 0.01 / 32.0,
        /// Gradients are scaled down to this norm, taken over all of them. `inf` turns that off.
        max_gradient_norm: f64 = 10.0,
        /// Adam adds this fraction of each weight to its gradient, before any clipping. AdamW instead shrinks each
        /// weight by this fraction times the learning rate.
        weight_decay: f64 = 0.0,
    }
}

impl AdamConfig {
    /// Checks the settings, and builds Adam.
    pub fn init(&self) -> Result<Adam> {
        self.learning_rate.check("optimizer.learning_rate", 10.0)?;
        self.betas.iter().try_for_each(|&beta| within("optimizer.betas", beta, 0.0..1.0))?;
        within("optimizer.epsilon", self.epsilon, 1e-12..=10.0)?;
        positive("optimizer.max_gradient_norm", self.max_gradient_norm, f64::INFINITY)?;
        within("optimizer.weight_decay", self.weight_decay, 0.0..=10.0)?;
        Ok(Adam {
            config: self.clone(),
            decouples_decay: false,
            corrects_epsilon: true,
            count: 0,
            moments: OptimizerState::new(),
        })
    }

    /// Checks the settings, and builds AdamW: each step starts with `θ ← (1 − learning_rate · weight_decay) θ`, and the
    /// decay is no part of the gradient.
    ///
    /// `weight_decay` is 0 unless it is set, where `torch.optim.AdamW` has 0.01. Neither of Adam and AdamW restores the
    /// state that the other saved.
    pub fn init_adamw(&self) -> Result<Adam> {
        Ok(Adam { decouples_decay: true, ..self.init()? })
    }
}

/// The Adam optimizer, built by [`AdamConfig::init`] or [`AdamConfig::init_adamw`]. Its averages live on the device of
/// the parameters.
#[derive(Debug)]
pub struct Adam {
    config: AdamConfig,
    /// Whether it is AdamW.
    decouples_decay: bool,
    corrects_epsilon: bool,
    count: u64,
    moments: OptimizerState<Moments>,
}

impl Averages for Moments {
    type Stored = [Vec<f32>; 2];

    fn stored(&self) -> Self::Stored {
        [self.first.values(), self.second.values()]
    }

    fn is_like(&self, parameter: &AnyTensor) -> bool {
        self.first.is_like(parameter)
    }
}

fn place([first, second]: [Vec<f32>; 2], parameter: &AnyTensor) -> Result<Moments> {
    Ok(Moments { first: tensor_like(parameter, &first)?, second: tensor_like(parameter, &second)? })
}

impl Adam {
    /// Has ε added to `√v` rather than to `√v̂`.
    pub(crate) fn with_uncorrected_epsilon(self) -> Self {
        Self { corrects_epsilon: false, ..self }
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    /// The step that follows those counted, after `steps` environment steps.
    pub(crate) fn next_step(&self, steps: u64) -> AdamStep {
        let AdamConfig { ref learning_rate, betas, mut epsilon, weight_decay, .. } = self.config;
        let count = self.count.saturating_add(1);
        if !self.corrects_epsilon {
            epsilon /= (1.0 - betas[1].powf(count as f64)).sqrt();
        }
        let learning_rate = learning_rate.at(steps);
        let step = AdamStep::new(learning_rate, betas, epsilon, count);
        if self.decouples_decay { step.with_decoupled_decay(learning_rate * weight_decay) } else { step }
    }

    /// Takes `step` without counting it, and gives the norm of the gradients.
    pub(crate) fn descend(
        &mut self,
        parameters: &mut [AnyTensor],
        gradients: &Gradients,
        step: AdamStep,
    ) -> Result<Tensor<1>> {
        let coupled_decay = if self.decouples_decay { 0.0 } else { self.config.weight_decay };
        let gradients = with_weight_decay(gradients, parameters, coupled_decay)?;
        let norm = global_norm(gradients.iter().flatten());
        let step = step.clipped(norm.clone(), self.config.max_gradient_norm as f32);
        step.apply_to_all(self.moments.beside(parameters, &gradients, place)?);
        Ok(norm)
    }

    pub(crate) fn count_step(&mut self) {
        self.count = self.count.saturating_add(1);
    }

    /// Both moments of each parameter that has been stepped on its present device.
    pub(crate) fn moments(&self) -> impl Iterator<Item = &AnyTensor> {
        self.moments.placed().flat_map(|moments| [&moments.first, &moments.second])
    }

    fn section(&self) -> &'static str {
        if self.decouples_decay { "adamw" } else { "adam" }
    }
}

impl Optimizer for Adam {
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>> {
        let norm = self.descend(parameters, gradients, self.next_step(steps))?;
        self.count_step();
        Ok(norm)
    }

    fn reset(&mut self) {
        self.count = 0;
        self.moments = OptimizerState::new();
    }

    fn inner_adam(&mut self) -> Option<&mut dyn Any> {
        Some(self)
    }

    fn learning_rate(&self, steps: u64) -> Option<f64> {
        Some(self.config.learning_rate.at(steps))
    }
}

/// What precedes the moments of each parameter in a checkpoint.
#[derive(Serialize, Deserialize)]
struct AdamV1 {
    count: u64,
    parameters: usize,
}

impl Stateful for Adam {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section(self.section(), 1)?;
        state.settings(&self.config)?;
        state.value(&AdamV1 { count: self.count, parameters: self.moments.parameters() })?;
        self.moments.write(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section(self.section(), 1)?;
        state.settings("optimizer", &self.config)?;
        let AdamV1 { count, parameters } = state.value()?;
        self.moments =
            OptimizerState::<Moments>::read(state, parameters, |[first, second]| first.len() == second.len())?;
        self.count = count;
        Ok(())
    }
}
