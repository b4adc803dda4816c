//! The files in an archive.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rlburn_core::Error;
use rlburn_models::{StateDict, WeightsFile};
use rlburn_replay::internal::{Object, read_pickle};
use serde_json::Value;
use zip::ZipArchive;

use super::Problem;

pub(super) const POLICY: &str = "policy.pth";

/// The most that one of its files may unpack to.
const MAX_BYTES: u64 = 2 << 30;

pub(super) struct Archive {
    /// The algorithm's attributes. Those that JSON cannot hold are there as a pickle, and as text.
    pub(super) data: Value,
    /// The policy's state dict.
    pub(super) policy: StateDict,
    /// The tensors that are no part of the policy, such as SAC's temperature. Most algorithms have none.
    pub(super) variables: Result<StateDict, Problem>,
    pub(super) version: String,
}

impl Archive {
    /// Gives nothing for a file of another kind.
    pub(super) fn open(path: &Path) -> Result<Option<Self>, Problem> {
        let zip = path.is_file().then(|| ZipArchive::new(File::open(path).ok()?).ok());
        let Some(zip) = zip.flatten() else { return Ok(None) };
        // An archive that was unpacked and packed again has its files in a folder.
        let folders_of = |name: &str| {
            let folders = zip.file_names().flatten().filter_map(|path| Some(path.strip_suffix(name)?.to_string()));
            Vec::from_iter(folders.filter(|folder| folder.is_empty() || folder.ends_with('/')))
        };
        let folder = match &folders_of(POLICY)[..] {
            [folder] => folder.clone(),
            [] if folders_of("parameter_list").is_empty() => return Ok(None),
            [] => return Err("it is of the first Stable Baselines, on TensorFlow, which is not supported".into()),
            _ => return Err("it holds several models: give the archive of one".into()),
        };

        let mut files = Files { zip, folder };
        let data = files.read("data")?.ok_or("it has no `data`, which describes the model")?;
        let version = files.read("_stable_baselines3_version")?.unwrap_or("of an unknown version".into());
        Ok(Some(Self {
            data: parse_json(&data)?,
            policy: files.tensors(POLICY)?,
            // Before version 0.9 it had the first name.
            variables: files.tensors("tensors.pth").or_else(|_| files.tensors("pytorch_variables.pth")),
            version: String::from_utf8_lossy(&version).trim().into(),
        }))
    }

    /// The environment steps that it was trained for.
    pub(super) fn steps(&self) -> u64 {
        self.data["num_timesteps"].as_u64().unwrap_or(0)
    }

    /// What the pickle of one of the algorithm's attributes describes.
    pub(super) fn unpickled(&self, name: &str) -> Result<Object, Problem> {
        let text = self.data[name][":serialized:"].as_str().ok_or(format!("it does not record its `{name}`"))?;
        let bytes = BASE64_STANDARD.decode(text).map_err(|cause| format!("its `{name}` is damaged ({cause})"))?;
        read_pickle(&bytes).map_err(|cause| format!("its `{name}` cannot be read ({cause})"))
    }
}

/// Python writes floats that are not finite as words, which JSON lacks. None of those is needed.
fn parse_json(bytes: &[u8]) -> Result<Value, Problem> {
    let text = String::from_utf8_lossy(bytes);
    let text =
        [" NaN", " Infinity", " -Infinity"].iter().fold(text.into_owned(), |text, word| text.replace(word, " null"));
    serde_json::from_str(&text).map_err(|cause| format!("its `data` is damaged ({cause})"))
}

struct Files {
    zip: ZipArchive<File>,
    folder: String,
}

impl Files {
    /// Says whether there is such a file.
    fn unpack(&mut self, name: &str, target: &mut impl Write) -> Result<bool, Problem> {
        let Some(index) = self.zip.index_for_name(&format!("{}{name}", self.folder)) else { return Ok(false) };
        let damaged = |cause: io::Error| format!("its `{name}` cannot be unpacked ({cause})");
        let file = self.zip.by_index(index).map_err(|cause| damaged(cause.into()))?;
        if file.size() > MAX_BYTES {
            return Err(format!("its `{name}` takes {} bytes, and may take up to {MAX_BYTES}", file.size()));
        }
        io::copy(&mut file.take(MAX_BYTES), target).map(|_| true).map_err(damaged)
    }

    fn read(&mut self, name: &str) -> Result<Option<Vec<u8>>, Problem> {
        let mut bytes = Vec::new();
        Ok(self.unpack(name, &mut bytes)?.then_some(bytes))
    }

    /// PyTorch's files are read from a path, so this one goes through a temporary file.
    fn tensors(&mut self, name: &str) -> Result<StateDict, Problem> {
        let mut file = tempfile::NamedTempFile::new().map_err(|cause| format!("it cannot be unpacked ({cause})"))?;
        if !self.unpack(name, &mut file)? {
            return Err(format!("it has no `{name}`"));
        }
        let renamed =
            |error: Error| error.to_string().replace(&file.path().display().to_string(), &format!("in `{name}`"));
        WeightsFile::read(file.path()).map(|tensors| tensors.network()).map_err(renamed)
    }
}
