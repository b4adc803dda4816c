//! The statistics of a `VecNormalize`, which is saved beside an archive.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rlburn_core::Space;
use rlburn_models::{Entry, StateDict};
use rlburn_replay::internal::{Object, read_pickle};

use super::Problem;
use super::spaces::{Part, Spaces};

const MAX_BYTES: u64 = 1 << 28;

/// One of ours that does the same.
pub(super) struct Normalizer {
    pub(super) tensors: StateDict,
    pub(super) clip: f64,
}

/// The file that belongs to the archive at `path`, as `CheckpointCallback`, the RL Zoo or a user names it.
pub(super) fn find(path: &Path) -> Option<PathBuf> {
    let stem = path.file_stem()?.to_string_lossy();
    let of_checkpoint = stem.strip_suffix("_steps").and_then(|rest| rest.rsplit_once('_'));
    let of_checkpoint = of_checkpoint.map(|(prefix, steps)| format!("{prefix}_vecnormalize_{steps}_steps.pkl"));
    let others = [format!("{stem}/vecnormalize.pkl"), "vecnormalize.pkl".into(), "vec_normalize.pkl".into()];
    let named =
        of_checkpoint.into_iter().chain(others).map(|name| path.with_file_name(name)).find(|file| file.is_file());
    named.or_else(|| of_zoo(path).filter(|_| stem == "best_model" || stem.starts_with("rl_model_")))
}

/// The RL Zoo keeps its best model and its checkpoints beside `ENV.zip` and `ENV/vecnormalize.pkl`.
fn of_zoo(path: &Path) -> Option<PathBuf> {
    let archives = neighbours(path).into_iter().filter(|file| file.extension() == Some("zip".as_ref()));
    let mut files =
        archives.map(|archive| archive.with_extension("").join("vecnormalize.pkl")).filter(|file| file.is_file());
    files.next().filter(|_| files.next().is_none())
}

/// A file beside the archive at `path` whose name suggests that it is such a one.
pub(super) fn find_misnamed(path: &Path) -> Option<PathBuf> {
    let is_likely = |name: String| name.ends_with(".pkl") && name.contains("norm");
    neighbours(path)
        .into_iter()
        .find(|file| is_likely(file.file_name().unwrap_or_default().to_string_lossy().to_lowercase()))
}

/// All that is in the folder of `path`, in order.
fn neighbours(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path.with_file_name(".")).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| path.with_file_name(entry.file_name())));
    paths.sort();
    paths
}

/// Gives nothing if it normalises only rewards.
pub(super) fn read(path: &Path, spaces: &Spaces) -> Result<Option<Normalizer>, Problem> {
    if fs::metadata(path).is_ok_and(|file| file.len() > MAX_BYTES) {
        return Err(format!("is larger than {MAX_BYTES} bytes"));
    }
    let mut bytes = Vec::new();
    let pickle = File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)).and_then(|_| read_pickle(&bytes));
    let wrapper = pickle.map_err(|cause| format!("cannot be read ({cause})"))?;
    let number = |name: &str| wrapper.get(name).and_then(Object::number).ok_or(format!("has no `{name}`"));
    if number("norm_obs")? == 0.0 {
        return Ok(None);
    }

    let epsilon = number("epsilon")?;
    let mut means = Vec::new();
    let mut variances = Vec::new();
    let mut count = 0.0;
    for part in &spaces.parts {
        let all = wrapper.get("obs_rms");
        let Some(moments) = moments_of(part, part.key.as_ref().map_or(all, |key| all?.get(key)))? else { continue };
        means.extend(moments.mean.iter().map(|&mean| mean as f32));
        variances.extend(
            moments
                .variance
                .iter()
                .map(|variance| (variance + epsilon - f64::from(rlburn_models::Normalizer::EPSILON)) as f32),
        );
        count = moments.count as f32;
    }
    let vector = |key: &str, values: Vec<f32>| Entry { key: key.into(), shape: vec![values.len()], values };
    let count = Entry { key: "count".into(), shape: Vec::new(), values: vec![count] };
    let tensors = StateDict { entries: vec![vector("mean", means), vector("var", variances), count] };
    Ok(Some(Normalizer { tensors, clip: number("clip_obs")?.min(f32::MAX.into()) }))
}

struct Moments {
    mean: Vec<f64>,
    variance: Vec<f64>,
    count: f64,
}

/// What a part's `RunningMeanStd` holds. Ours normalises every vector, and nothing else.
fn moments_of(part: &Part, statistics: Option<&Object>) -> Result<Option<Moments>, Problem> {
    let name = part.key.as_ref().map_or("the observation".into(), |key| format!("the part `{key}`"));
    let statistics = match (statistics, &part.space) {
        (Some(statistics), Space::Continuous { .. }) => statistics,
        (None, Space::Continuous { .. }) => {
            return Err(format!("leaves out {name}, and all vectors or none must be in"));
        }
        (Some(_), _) => return Err(format!("normalises {name}, which is no vector: that is not supported")),
        (None, _) => return Ok(None),
    };
    let len = part.space.elements();
    // A `VecFrameStack` around it shows several frames, each of which it has normalised.
    let for_all_frames =
        |numbers: Vec<f64>| len.is_multiple_of(numbers.len()).then(|| numbers.repeat(len / numbers.len()));
    let vector = |key| for_all_frames(statistics.get(key)?.array()?.1);
    let read =
        || Some(Moments { mean: vector("mean")?, variance: vector("var")?, count: statistics.get("count")?.number()? });
    read().map(Some).ok_or(format!("has no mean and variance for the {len} elements of {name}"))
}
