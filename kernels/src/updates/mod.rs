//! Changing weights: optimizers' steps with one global gradient norm, and the soft update.

mod adam;
mod clipping;
mod rms_prop;
mod soft_update;

pub use adam::{AdamStep, Moments};
pub use clipping::global_norm;
pub use rms_prop::{RmsPropAverages, RmsPropStep};
pub use soft_update::blend;
