//! What every optimizer does to the gradients before its own rule applies.

use std::borrow::Cow;

use rlburn_core::{Error, Result};
use rlburn_models::{AnyTensor, Gradients};

/// Checks that there are gradients for `parameters`, and adds `weight_decay · θ` to each.
pub(crate) fn with_weight_decay<'a>(
    gradients: &'a Gradients,
    parameters: &[AnyTensor],
    weight_decay: f64,
) -> Result<Cow<'a, Gradients>> {
    if gradients.len() != parameters.len() || gradients.iter().all(Option::is_none) {
        return Err(Error::Invalid("the loss has no gradient for the network that is being trained".into()));
    }
    if weight_decay == 0.0 {
        return Ok(Cow::Borrowed(gradients));
    }
    let decayed = |(gradient, parameter): (&Option<AnyTensor>, &AnyTensor)| {
        Some(gradient.as_ref()?.plus(parameter, weight_decay as f32))
    };
    Ok(Cow::Owned(gradients.iter().zip(parameters).map(decayed).collect()))
}
