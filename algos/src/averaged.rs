//! Data-parallel learning: every rank steps down the mean of all their gradients.

use rlburn_core::{Ranks, Result, StateReader, StateWriter, Stateful};
use rlburn_kernels::borrow_together;
use rlburn_models::{AnyTensor, Gradients, Tensor};

use crate::Optimizer;

/// An optimizer that is given the mean gradient of all ranks, before it clips. So weights that start alike stay alike.
///
/// An algorithm that is built with one counts the steps of all ranks, and so does its runner.
#[derive(Debug)]
pub struct Averaged<O> {
    optimizer: O,
    ranks: Ranks,
    /// This rank's share of the mean, and the mean. All gradients travel as one message.
    buffers: [Vec<f32>; 2],
}

impl<O> Averaged<O> {
    /// For a process by itself, it is just `optimizer`.
    pub fn new(optimizer: O, ranks: &Ranks) -> Self {
        Self { optimizer, ranks: ranks.clone(), buffers: Default::default() }
    }

    fn mean(&mut self, gradients: &Gradients) -> Result<Gradients> {
        let ([own, mean], share) = (&mut self.buffers, 1.0 / self.ranks.count() as f32);
        own.clear();
        for values in borrow_together(&Vec::from_iter(gradients.iter().flatten().cloned())) {
            own.extend(values.iter().map(|value| share * value));
        }
        mean.resize(own.len(), 0.0);
        self.ranks.sum(own, mean)?;
        let mut rest = &mean[..];
        let next = |gradient: &Option<AnyTensor>| {
            let gradient = gradient.as_ref()?;
            Some(gradient.with_values(rest.split_off(..gradient.shape().iter().product())?))
        };
        Ok(gradients.iter().map(next).collect())
    }
}

impl<O: Optimizer> Optimizer for Averaged<O> {
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>> {
        let mean = (self.ranks.count() > 1).then(|| self.mean(gradients)).transpose()?;
        self.optimizer.step(parameters, mean.as_ref().unwrap_or(gradients), steps)
    }

    fn pull(&self, parameters: &mut [AnyTensor]) {
        self.optimizer.pull(parameters);
    }

    fn learning_rate(&self, steps: u64) -> Option<f64> {
        self.optimizer.learning_rate(steps)
    }

    fn ranks(&self) -> Ranks {
        self.ranks.clone()
    }
}

impl<O: Stateful> Stateful for Averaged<O> {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.optimizer.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.optimizer.restore(state)
    }
}
