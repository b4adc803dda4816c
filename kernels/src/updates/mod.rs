//! Changing weights: optimizers' steps with one global gradient norm, and the soft update.

mod adam;
mod clipping;
mod rms_prop;
mod soft_update;

pub use adam::{AdamStep, Moments};
pub use clipping::global_norm;
pub use rms_prop::{RmsPropAverages, RmsPropStep};
pub use soft_update::{blend, blend_all};

use crate::AnyTensor;

/// One tensor of weights in an optimizer's step.
#[derive(Debug)]
pub struct Stepped<'a, A> {
    /// It is changed in place if nothing else holds it, as are the averages.
    pub weight: &'a mut AnyTensor,
    /// It has the weight's shape.
    pub gradient: &'a AnyTensor,
    /// What the optimizer keeps for the weight.
    pub averages: &'a mut A,
}
