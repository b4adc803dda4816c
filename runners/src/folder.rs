//! A run's folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rlburn_agents::Weights;
use rlburn_core::{Episode, Error, Result, Stateful};

use crate::logger::describe_evaluation;
use crate::whole_file::write_whole;
use crate::{Logger, Row, tensorboard, write_checkpoint};

const CONFIG: &str = "config.toml";
const PROGRESS: &str = "progress.csv";
const EVALUATIONS: &str = "evaluations.csv";
const DEBUG: &str = "debug.log";
const EVENTS: &str = "events.out.tfevents.rlburn";
const WEIGHTS: &str = "model.safetensors";
const CHECKPOINTS: &str = "checkpoints";

/// Where a run keeps its logs, its latest weights and its checkpoints.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    /// The columns of `progress.csv`, once it has a row.
    header: Vec<String>,
}

impl RunFolder {
    /// Starts a run in `path`, which is made if need be. A folder that has any of a run's files is refused.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if let Some(found) = Self::file_of_a_run(path) {
            let problem = format!("{} already holds a run (it has {found}), and is never overwritten", path.display());
            return Err(Error::Invalid(format!("{problem}: choose another folder")));
        }
        let unusable = |cause| Error::Invalid(format!("{} cannot be a run's folder: {cause}", path.display()));
        fs::create_dir_all(path).map_err(unusable)?;
        // Of two runs that start at once, this fails for one.
        fs::create_dir(path.join(CHECKPOINTS)).map_err(unusable)?;
        let folder = Self { path: path.into(), header: Vec::new() };
        folder.append(PROGRESS, b"")?;
        folder.append(DEBUG, b"")?;
        folder.append(EVALUATIONS, b"steps,episode,score,length\n")?;
        folder.append(EVENTS, &tensorboard::header(unix_seconds()))?;
        Ok(folder)
    }

    /// Starts a run in the first of `path`, `path-2`, `path-3`, … that does not exist.
    pub fn create_numbered(path: impl AsRef<Path>) -> Result<Self> {
        let (mut free, mut number) = (path.as_ref().to_path_buf(), 1);
        while free.exists() {
            number += 1;
            free = path.as_ref().into();
            free.as_mut_os_string().push(format!("-{number}"));
        }
        Self::create(free)
    }

    fn file_of_a_run(path: &Path) -> Option<&'static str> {
        [CONFIG, PROGRESS, EVALUATIONS, DEBUG, EVENTS, WEIGHTS, CHECKPOINTS]
            .into_iter()
            .find(|name| path.join(name).exists())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file of the latest weights of the run in `folder`.
    pub fn weights_path(folder: &Path) -> PathBuf {
        folder.join(WEIGHTS)
    }

    /// Keeps the settings that the run was built from, as `config.toml`.
    pub fn save_config(&self, toml: &str) -> Result<()> {
        self.replace(CONFIG, toml.as_bytes())
    }

    /// Replaces the latest weights.
    pub fn save_weights(&self, weights: &Weights) -> Result<()> {
        self.replace(WEIGHTS, &weights.to_bytes()?)
    }

    /// Adds a checkpoint of `run`, which has taken `steps` steps.
    pub fn save_checkpoint(&self, steps: u64, run: &dyn Stateful) -> Result<()> {
        write_checkpoint(&self.path.join(CHECKPOINTS).join(format!("{steps:012}.ckpt")), run)
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        write_whole(&path, |file| file.write_all(bytes).map_err(Error::file(&path)))
    }

    fn append(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(bytes)).map_err(Error::file(&path))
    }

    fn append_csv<R: IntoIterator<Item = String>>(
        &self,
        name: &str,
        records: impl IntoIterator<Item = R>,
    ) -> Result<()> {
        let (path, mut csv) = (self.path.join(name), csv::Writer::from_writer(Vec::new()));
        records.into_iter().try_for_each(|record| csv.write_record(record)).map_err(Error::file(&path))?;
        self.append(name, &csv.into_inner().map_err(|cause| Error::file(&path)(cause.into_error()))?)
    }
}

fn unix_seconds() -> f64 {
    Timestamp::now().as_duration().as_secs_f64()
}

/// rlpyt writes `nan`, as Python does.
fn format_figure(value: f64) -> String {
    if value.is_nan() { "nan".into() } else { value.to_string() }
}

impl Logger for RunFolder {
    fn row(&mut self, row: &Row) -> Result<()> {
        if self.header.is_empty() {
            self.header = row.columns.iter().map(|(name, _)| name.clone()).collect();
            self.append_csv(PROGRESS, [self.header.clone()])?;
        }
        let figure = |name: &String| format_figure(row.get(name).unwrap_or(f64::NAN));
        self.append_csv(PROGRESS, [self.header.iter().map(figure)])?;
        self.append(EVENTS, &tensorboard::scalars(unix_seconds(), row))?;
        let lines = row.columns.iter().map(|(name, value)| format!("\n    {name:<32} {}", format_figure(*value)));
        self.note(&format!("step {}{}", row.steps, lines.collect::<String>()))
    }

    fn evaluation(&mut self, steps: u64, episodes: &[Episode]) -> Result<()> {
        let record = |(index, episode): (usize, &Episode)| {
            [steps.to_string(), index.to_string(), episode.score.to_string(), episode.length.to_string()]
        };
        self.append_csv(EVALUATIONS, episodes.iter().enumerate().map(record))?;
        self.note(&describe_evaluation(steps, episodes))
    }

    fn note(&mut self, text: &str) -> Result<()> {
        self.append(DEBUG, format!("{:.3} | {text}\n", Timestamp::now()).as_bytes())
    }
}
