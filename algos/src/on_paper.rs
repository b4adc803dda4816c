//! For tests of losses, on numbers that were worked out on paper.

use rlburn_models::{Device, Tensor, tensor, values};

use crate::{AdamConfig, Optimizers};

/// `[1, len]`
pub(crate) fn row(row: &[f32]) -> Tensor<2> {
    tensor(row, [1, row.len()], &Device::flex())
}

/// The gradient of the sum of `losses`, at this row.
pub(crate) fn gradient(at: &[f32], losses: impl FnOnce(Tensor<2>) -> Tensor<2>) -> Tensor<2> {
    let input = tensor(at, [1, at.len()], &Device::flex().autodiff()).require_grad();
    input.grad(&losses(input.clone()).sum().backward()).unwrap()
}

/// A main optimizer, and one for the parameter group `part`.
pub(crate) fn optimizers(part: &'static str) -> Optimizers {
    let mut optimizers = Optimizers::new(AdamConfig::default().init().unwrap(), &[]);
    optimizers.add_optimizer(part, AdamConfig::default().init().unwrap());
    optimizers
}

#[track_caller]
pub(crate) fn assert_near(found: Tensor<2>, expected: &[f32]) {
    let found = values(found);
    let is_near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}
