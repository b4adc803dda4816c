//! Stable-Baselines3's archives, read as files of weights of ours. Nothing in them is run.

mod archive;
mod layers;
mod normalization;
mod policies;
mod spaces;

use std::path::Path;

use archive::Archive;
use policies::Policy;
use rlburn_core::settings::to_table;
use rlburn_core::{Error, Result};
use rlburn_models::{StateDict, Weights, WeightsFile};
use spaces::Spaces;

/// Why an archive cannot be used. It follows the file's name in an error.
type Problem = String;

/// The agent in the file at `path` and any warning, if that file is an archive.
pub(crate) fn read(path: &Path) -> Result<Option<(WeightsFile, Option<String>)>> {
    let converted = Archive::open(path).and_then(|archive| archive.map(|archive| convert(path, &archive)).transpose());
    converted.map_err(|problem| Error::Invalid(format!("{}: {problem}", path.display())))
}

fn convert(path: &Path, archive: &Archive) -> Result<(WeightsFile, Option<String>), Problem> {
    let name = path.display();
    let policy = Policy::of(archive)?;
    let spaces = Spaces::of(archive)?;
    let mut agent = policy.convert(archive, &spaces)?;
    let mut notes = vec![format!("{name} is an archive of Stable-Baselines3 {}, with {policy}", archive.version)];
    notes.append(&mut agent.notes);

    let mut warning = None;
    match normalization::find(path) {
        Some(statistics) => {
            let normalizer = normalization::read(&statistics, &spaces)
                .map_err(|problem| format!("{} is beside it, but {problem}", statistics.display()))?;
            notes.push(match normalizer {
                Some(_) => format!("observations are normalised by {}", statistics.display()),
                None => format!("{} does not normalise observations", statistics.display()),
            });
            if let Some(normalizer) = normalizer {
                agent.settings.insert("normalize_observations".into(), true.into());
                agent.settings.insert("observation_clip".into(), normalizer.clip.into());
                agent.tensors.entries.extend(StateDict::join([("normalizer", normalizer.tensors)]).entries);
            }
        }
        // An off-policy algorithm keeps this whether or not it has a `VecNormalize`.
        None if policy == Policy::ActorCritic && !archive.data["_last_original_obs"].is_null() => {
            let problem = "was trained with `VecNormalize`, but no `vecnormalize.pkl` is beside it";
            warning =
                Some(format!("warning: {name} {problem}: if that normalised observations, the results are wrong"));
        }
        None => {}
    }

    let mut weights = Weights::new(agent.kind, [agent.settings, to_table(&agent.model)], agent.tensors, &spaces.spec);
    weights.steps = archive.data["num_timesteps"].as_u64().unwrap_or(0);
    Ok((WeightsFile::converted(path, weights, notes), warning))
}
