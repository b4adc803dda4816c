//! A network that is being trained.

use std::ops::Deref;

use crate::burn::module::{Module, ModuleVisitor, Param};
use crate::{AnyTensor, Tensor, burn, parameters};

/// The gradient of each parameter, in the order of the network's fields. One that is frozen or unused has none.
pub type Gradients = Vec<Option<AnyTensor>>;

/// A network whose passes build no graph, unless they go through [`tracked`](Self::tracked).
///
/// Each update tracks fresh leaves, so no two graphs share a node, and threads never meet in burn's bookkeeping.
#[derive(Debug)]
pub struct Learnable<N> {
    network: N,
    /// Shares the network's memory.
    tracked: Option<N>,
}

impl<N: Module> Learnable<N> {
    /// Takes charge of `network`.
    pub fn new(network: N) -> Self {
        Self { network: network.valid(), tracked: None }
    }

    /// The network, for passes whose gradients are wanted.
    pub fn tracked(&mut self) -> &N {
        self.tracked.get_or_insert_with(|| self.network.clone().train())
    }

    /// The gradients of `loss`, through the passes that were tracked since the last call.
    pub fn backward(&mut self, loss: &Tensor<1>) -> Gradients {
        struct Collect(burn::tensor::Gradients, Gradients);
        impl ModuleVisitor for Collect {
            fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
                self.1.push(parameter.grad_remove(&mut self.0).map(AnyTensor::new));
            }
        }
        let (Some(tracked), true) = (self.tracked.take(), loss.is_tracked()) else { return Vec::new() };
        let mut found = Collect(loss.backward(), Vec::new());
        tracked.visit(&mut found);
        found.1
    }

    /// Lends the parameters, in the order of the gradients, to be changed in place.
    pub fn change_parameters<R>(&mut self, change: impl FnOnce(&mut [AnyTensor]) -> R) -> R {
        parameters::change(self.network_mut(), change)
    }

    /// The network, to be changed.
    pub fn network_mut(&mut self) -> &mut N {
        self.tracked = None;
        &mut self.network
    }
}

/// The copy shares the network's memory until one of them is changed, and has no passes tracked.
impl<N: Clone> Clone for Learnable<N> {
    fn clone(&self) -> Self {
        Self { network: self.network.clone(), tracked: None }
    }
}

impl<N> Deref for Learnable<N> {
    type Target = N;

    fn deref(&self) -> &N {
        &self.network
    }
}
