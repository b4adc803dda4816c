//! Typical observations, before a run has any.

use rlburn_core::{Env, EnvSpec, Error, Inputs, Result, Seed};

use crate::group::Group;
use crate::slot::Rules;

/// The most observations in a preview.
const MAX_KEPT: usize = 200;

/// Evenly spaced observations from `steps` random steps of `env`, which must have the spaces of `spec`.
pub(crate) fn from_random_play(env: impl Env + 'static, spec: &EnvSpec, steps: usize) -> Result<Inputs> {
    let rules = Rules { role: "preview environment", discount: 1.0, step_limit: u64::MAX };
    if !env.spec().has_spaces_of(spec) {
        return Err(Error::Invalid("the preview environment has other spaces than the sampler's".into()));
    }
    let mut group = Group::of_envs(vec![Box::new(env)], 0, 1, rules, Seed::new(0));
    let mut kept = Inputs::new(spec, steps.clamp(1, MAX_KEPT));
    group.reset()?;
    for step in 0..steps {
        group.step_at_random()?;
        kept.copy_from(step * kept.first.len() / steps, &group.inputs)?;
    }
    Ok(kept)
}
