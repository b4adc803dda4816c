//! What turns gradients into new weights.

use rlburn_core::{Result, Stateful};
use rlburn_models::{AnyTensor, Gradients, Tensor};

/// A rule for stepping the parameters of one network.
pub trait Optimizer: Stateful + Send {
    /// Steps each parameter that has a gradient, and gives the norm of all gradients before any clipping: `[1]`.
    /// `steps` is the clock for its schedules. If that norm is not finite, the parameters are spoilt.
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>>;
}
