//! Data-parallel learning: every rank steps down the mean of all their gradients.

use std::any::Any;

use rlburn_core::{Ranks, Result, StateReader, StateWriter, Stateful};
use rlburn_models::{AnyTensor, Gradients, Tensor, values_together};

use crate::Optimizer;

/// An optimizer that is given the mean gradient of all ranks, before it clips. So weights that start alike stay alike.
///
/// An algorithm that is built with one counts the steps of all ranks, and so does its runner.
#[derive(Debug)]
#[doc(alias = "Averaged")]
pub struct DataParallel<O> {
    optimizer: O,
    ranks: Ranks,
}

impl<O> DataParallel<O> {
    /// Wraps `optimizer`. With a single rank, it changes nothing.
    pub fn new(optimizer: O, ranks: &Ranks) -> Self {
        Self { optimizer, ranks: ranks.clone() }
    }

    /// Each gradient travels by itself, since packing them into one message would cost two copies.
    fn mean(&self, gradients: &Gradients) -> Result<Gradients> {
        let present = Vec::from_iter(gradients.iter().flatten().cloned());
        let mut values = values_together(&present).into_iter();
        let mean = |gradient: &Option<AnyTensor>| {
            let gradient = gradient.as_ref()?;
            let own = values.next()?;
            Some(gradient.with_written(|mean| self.average(&own, mean)))
        };
        gradients.iter().map(mean).map(Option::transpose).collect()
    }

    fn average(&self, own: &[f32], mean: &mut [f32]) -> Result<()> {
        let fraction = 1.0 / self.ranks.count() as f32;
        self.ranks.sum(own, mean)?;
        mean.iter_mut().for_each(|sum| *sum *= fraction);
        Ok(())
    }
}

impl<O: Optimizer> Optimizer for DataParallel<O> {
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>> {
        let mean = (self.ranks.count() > 1).then(|| self.mean(gradients)).transpose()?;
        self.optimizer.step(parameters, mean.as_ref().unwrap_or(gradients), steps)
    }

    fn pull(&self, parameters: &mut [AnyTensor]) {
        self.optimizer.pull(parameters);
    }

    fn reset(&mut self) {
        self.optimizer.reset();
    }

    fn learning_rate(&self, steps: u64) -> Option<f64> {
        self.optimizer.learning_rate(steps)
    }

    fn ranks(&self) -> Ranks {
        self.ranks.clone()
    }

    fn inner_adam(&mut self) -> Option<&mut dyn Any> {
        self.optimizer.inner_adam().filter(|_| self.ranks.count() == 1)
    }
}

impl<O: Stateful> Stateful for DataParallel<O> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.optimizer.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.optimizer.restore(state)
    }
}
