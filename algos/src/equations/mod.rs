//! The equations that losses are made of, as pure functions. Tensors have a row for each of `N` samples.
//!
//! ```
//! use rlburn_algos::equations::{double_q_value, td_target};
//! use rlburn_models::{device, tensor, values};
//!
//! let cpu = device("cpu")?;
//! let row = |values: &[f32]| tensor(values, [1, values.len()], &cpu);
//! // The online network picks action 0, which the target network values at 4.
//! let next_value = double_q_value(row(&[4.0, 8.0]), row(&[5.0, 3.0]));
//! assert_eq!(values(td_target(row(&[2.0]), row(&[0.25]), next_value)), [3.0]);
//! # Ok::<(), rlburn_core::Error>(())
//! ```

mod categorical;
mod entropy;
mod policy_gradient;
mod q_learning;
mod quantiles;
mod rescaling;
mod returns;

pub use categorical::{categorical_projection, gaussian_histogram};
pub(crate) use entropy::soft_value_by;
pub use entropy::{soft_value, temperature_loss};
pub use policy_gradient::clipped_surrogate;
pub(crate) use policy_gradient::clipped_value;
pub(crate) use q_learning::bootstrap_value;
pub use q_learning::{double_q_value, greedy_value, td_target};
pub use quantiles::{quantile_huber, quantile_huber_at};
pub use rescaling::{rescale_value, rescaled_td_target, unrescale_value};
pub use returns::lambda_returns;
