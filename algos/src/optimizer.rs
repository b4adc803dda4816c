//! What turns gradients into new weights.

use std::any::Any;

use rlburn_core::{Ranks, Result, Stateful};
use rlburn_models::{AnyTensor, Gradients, Tensor};

/// A rule for stepping the parameters of one network.
pub trait Optimizer: Stateful + Send {
    /// Steps each parameter that has a gradient, and gives the norm of all gradients before any clipping: `[1]`.
    /// `steps` is the clock for its schedules. If that norm is not finite, the parameters are spoilt.
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>>;

    /// If it shares the weights with other optimizers, overwrites `parameters` with the latest.
    fn pull(&self, _parameters: &mut [AnyTensor]) {}

    /// Forgets its running averages, since the weights have been reset. One that keeps any needs this for
    /// `algo.reset_every`.
    fn reset(&mut self) {}

    /// The size of its steps after `steps` steps, for the log.
    fn learning_rate(&self, _steps: u64) -> Option<f64> {
        None
    }

    /// The processes whose gradients it [joins](crate::DataParallel).
    fn ranks(&self) -> Ranks {
        Ranks::default()
    }

    /// The [`Adam`](crate::Adam) whose step is all of its own, if there is one. A CUDA graph can repeat that.
    #[doc(hidden)]
    fn inner_adam(&mut self) -> Option<&mut dyn Any> {
        None
    }
}

/// Lets the optimizer be chosen at run time, as a `Box<dyn Optimizer>`.
impl Optimizer for Box<dyn Optimizer> {
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>> {
        (**self).step(parameters, gradients, steps)
    }

    fn pull(&self, parameters: &mut [AnyTensor]) {
        (**self).pull(parameters);
    }

    fn reset(&mut self) {
        (**self).reset();
    }

    fn learning_rate(&self, steps: u64) -> Option<f64> {
        (**self).learning_rate(steps)
    }

    fn ranks(&self) -> Ranks {
        (**self).ranks()
    }

    fn inner_adam(&mut self) -> Option<&mut dyn Any> {
        (**self).inner_adam()
    }
}
