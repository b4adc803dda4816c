//! Typical observations, before a run has any.

use rlburn_core::{Env, EnvSpec, Inputs, Result, Seed};

use crate::slot::{Rules, Slot};

/// The most observations in a preview.
const MAX_KEPT: usize = 200;

/// Evenly spaced observations from `steps` random steps of `env`, which must have the spaces of `spec`.
pub(crate) fn from_random_play(env: impl Env + 'static, spec: &EnvSpec, steps: usize) -> Result<Inputs> {
    let rules = Rules { role: "preview environment", discount: 1.0, step_limit: u64::MAX };
    let mut slot = Slot::new(0, |_| Ok(env), rules, Seed::new(0))?;
    let mut kept = Inputs::new(spec, steps.clamp(1, MAX_KEPT));
    let mut observation = spec.observation.zeros(1);
    let mut action = spec.action.zeros(1);
    slot.reset(observation.values_mut())?;
    for step in 0..steps {
        spec.action.sample(&mut slot.rng, action.values_mut())?;
        slot.step(action.values(), observation.values_mut())?;
        kept.observation.item_mut(step * kept.first.len() / steps).copy_from(observation.values())?;
    }
    Ok(kept)
}
