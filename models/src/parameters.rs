//! A module's float parameters as one list, in the order of its fields.

use rlburn_kernels::blend_all;

use crate::burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use crate::{AnyTensor, Tensor};

/// The parameters. They share the module's memory.
pub fn list(module: &impl Module) -> Vec<AnyTensor> {
    struct List(Vec<AnyTensor>);
    impl ModuleVisitor for List {
        fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
            self.0.push(AnyTensor::new(parameter.val()));
        }
    }
    let mut list = List(Vec::new());
    module.visit(&mut list);
    list.0
}

/// A copy that can be changed alone. Clones of a module share their running statistics, which mapping changes in all.
fn unshared<M: Module>(module: &M) -> M {
    struct IsTracked(bool);
    impl ModuleVisitor for IsTracked {
        fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
            self.0 |= parameter.is_require_grad();
        }
    }
    let mut is_tracked = IsTracked(false);
    module.visit(&mut is_tracked);
    if is_tracked.0 { module.valid().train() } else { module.valid() }
}

/// Replaces the parameters, as far as `tensors` go.
pub(crate) fn replace<M: Module>(module: &mut M, tensors: Vec<AnyTensor>) {
    *module = with_parameters(unshared(module), tensors);
}

fn with_parameters<M: Module>(module: M, tensors: Vec<AnyTensor>) -> M {
    struct Replace(std::vec::IntoIter<AnyTensor>);
    impl ModuleMapper for Replace {
        fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
            parameter.map(|old| self.0.next().map_or(old, AnyTensor::into_tensor))
        }
    }
    module.map(&mut Replace(tensors.into_iter()))
}

/// Lends the parameters to `change`. The module lets go of them meanwhile, so that they can be changed in place.
pub(crate) fn change<M: Module, R>(module: &mut M, change: impl FnOnce(&mut [AnyTensor]) -> R) -> R {
    struct Take(Vec<AnyTensor>);
    impl ModuleMapper for Take {
        fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
            parameter.map(|tensor| {
                let stand_in = Tensor::empty([1; D], &tensor.device());
                self.0.push(AnyTensor::new(tensor));
                stand_in
            })
        }
    }
    let mut taken = Take(Vec::new());
    *module = unshared(module).map(&mut taken);
    let result = change(&mut taken.0);
    *module = with_parameters(module.clone(), taken.0);
    result
}

/// `θ̄ ← τθ + (1 − τ)θ̄` for every parameter and running statistic: a `tau` of 1 copies `online`, and 0 changes
/// nothing.
pub fn soft_update<M: Module>(target: &mut M, online: &M, tau: f64) {
    if tau == 1.0 {
        copy(target, online);
    } else if tau != 0.0 {
        let online = list(online);
        change(target, |target| blend_all(target, &online, tau as f32));
    }
}

/// On the host, the two then share memory. On a GPU, `target` keeps its own, in which a graph may be reading it, and
/// `source` stays free to be changed in place.
fn copy<M: Module>(target: &mut M, source: &M) {
    let mut own = list(target);
    *target = source.clone();
    if own.first().is_none_or(AnyTensor::is_on_host) {
        return;
    }
    let source = list(source);
    if own.len() == source.len() && own.iter().zip(&source).all(|(own, source)| own.is_like(source)) {
        blend_all(&mut own, &source, 1.0);
        replace(target, own);
    }
}
