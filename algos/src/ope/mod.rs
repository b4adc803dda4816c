//! Off-policy evaluation: what a policy would score, judged from the logs of another.

mod behavior;
mod bootstrap;
mod coverage;
mod estimates;
mod estimators;
mod fqe;
mod policy;
mod units;

use std::ops::Range;

pub use estimates::{Estimate, Estimates, EstimatorConfig, Unavailable};
pub use fqe::{Fqe, FqeConfig};
pub use policy::TargetPolicy;
use rlburn_core::{EnvSpec, Inputs, Result};
use rlburn_replay::Dataset;

/// Joins what `compute` gives for all of a data set's distinct observations, which it is shown some at a time.
fn for_all_observations(data: &Dataset, mut compute: impl FnMut(Inputs) -> Result<Vec<f32>>) -> Result<Vec<f32>> {
    let mut all = Vec::new();
    for indices in batches(data.distinct_observations(), data.spec()) {
        all.extend(compute(data.inputs(indices))?);
    }
    Ok(all)
}

/// Cuts `len` observations of environments like `spec` into batches whose passes stay within the processor's caches.
fn batches(len: usize, spec: &EnvSpec) -> impl Iterator<Item = Range<usize>> + use<> {
    let size = ((1 << 20) / rlburn_models::Observation::total_width(spec)).clamp(16, 2048);
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

/// `Σ π Q` for each row of both.
fn expectations(probabilities: &[f32], q: &[f32], actions: usize) -> Vec<f32> {
    let rows = probabilities.chunks(actions).zip(q.chunks(actions));
    rows.map(|(probabilities, q)| probabilities.iter().zip(q).map(|(probability, q)| probability * q).sum()).collect()
}
