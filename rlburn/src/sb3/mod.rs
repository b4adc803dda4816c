//! Stable-Baselines3's archives, read as files of weights of ours. Nothing in them is run.

mod archive;
mod layers;
mod normalization;
mod policies;
mod spaces;

use std::path::Path;

use archive::{Archive, POLICY};
use policies::{Agent, Policy};
use rlburn_core::settings::to_table;
use rlburn_core::{Error, Result};
use rlburn_models::{StateDict, Weights, WeightsFile};
use serde_json::Value;
use spaces::Spaces;

/// Why an archive cannot be used. It follows the file's name in an error.
type Problem = String;

/// The agent in the file at `path` and any warning, if that file is an archive.
pub(crate) fn read(path: &Path) -> Result<Option<(WeightsFile, Option<String>)>> {
    let converted = Archive::open(path).and_then(|archive| archive.map(|archive| convert(path, &archive)).transpose());
    converted.map_err(|problem| Error::Invalid(format!("{}: {problem}", path.display())))
}

/// Why `path` cannot be read, if it seems to have been an archive.
pub(crate) fn spoilt_archive(path: &Path) -> Option<Error> {
    let problem = if path.join(POLICY).is_file() {
        "it is an archive of Stable-Baselines3's that was unpacked: give the .zip, or pack this folder again".into()
    } else if path.is_file() && path.extension() == Some("zip".as_ref()) {
        format!("it is cut or damaged, or else no archive of Stable-Baselines3's: no `{POLICY}` is found in it")
    } else {
        return None;
    };
    Some(Error::Invalid(format!("{}: {problem}", path.display())))
}

fn convert(path: &Path, archive: &Archive) -> Result<(WeightsFile, Option<String>), Problem> {
    let name = path.display();
    let policy = Policy::of(archive)?;
    let spaces = Spaces::of(archive)?;
    let mut agent = policy.convert(archive, &spaces)?;
    agent.notes.insert(0, format!("{name} is an archive of Stable-Baselines3 {}, with {policy}", archive.version));
    agent.notes.extend(spaces.warning.clone());
    let warning = add_normalizer(&mut agent, path, had_vec_normalize(archive, policy), &spaces)?;

    let mut weights = Weights::new(agent.kind, [agent.settings, to_table(&agent.model)], agent.tensors, &spaces.spec);
    weights.steps = archive.steps();
    Ok((WeightsFile::converted(path, weights, agent.notes), warning))
}

/// Whether it was trained with a `VecNormalize`, if it shows that. Only an on-policy algorithm's does.
fn had_vec_normalize(archive: &Archive, policy: Policy) -> Option<bool> {
    let is_shown = policy == Policy::ActorCritic && archive.steps() > 0;
    archive.data.get("_last_original_obs").filter(|_| is_shown).map(|observation| *observation != Value::Null)
}

/// Gives `agent` the statistics that are beside the archive at `path`. Gives a warning if some may be missing.
fn add_normalizer(
    agent: &mut Agent,
    path: &Path,
    had_one: Option<bool>,
    spaces: &Spaces,
) -> Result<Option<String>, Problem> {
    let Some(file) = normalization::find(path) else { return Ok(warn_of_missing_statistics(path, had_one)) };
    let name = file.display();
    if had_one == Some(false) {
        agent.notes.push(format!("it was trained without `VecNormalize`, so {name} is not used"));
        return Ok(None);
    }
    match normalization::read(&file, spaces).map_err(|problem| format!("{name} is beside it, but {problem}"))? {
        Some(normalizer) => {
            agent.notes.push(format!("observations are normalised by {name}"));
            agent.settings.insert("normalize_observations".into(), true.into());
            agent.settings.insert("observation_clip".into(), normalizer.clip.into());
            agent.tensors.entries.extend(StateDict::join([("normalizer", normalizer.tensors)]).entries);
        }
        None => agent.notes.push(format!("{name} does not normalise observations")),
    }
    Ok(None)
}

fn warn_of_missing_statistics(path: &Path, had_one: Option<bool>) -> Option<String> {
    let doubt = match (had_one, normalization::find_misnamed(path)) {
        (Some(false), _) | (None, None) => return None,
        (_, Some(file)) => format!("is played without {}, which is not named `vecnormalize.pkl`", file.display()),
        (Some(true), None) => "was trained with `VecNormalize`, but no `vecnormalize.pkl` is beside it".into(),
    };
    Some(format!("warning: {} {doubt}: if its observations were normalised, the results are wrong", path.display()))
}
