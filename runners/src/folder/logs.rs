//! A folder's logs.

use std::fs::File;
use std::io::Write;

use jiff::Timestamp;
use rlburn_core::{Episode, Error, Result};

use super::{DEBUG, EVALUATIONS, EVENTS, PROGRESS, RunFolder};
use crate::logger::describe_evaluation;
use crate::{Logger, Row, tensorboard};

impl RunFolder {
    pub(super) fn start_logs(&self) -> Result<()> {
        self.replace(PROGRESS, b"")?;
        self.replace(EVALUATIONS, b"steps,episode,score,length\n")?;
        self.replace(EVENTS, &tensorboard::header(unix_seconds()))?;
        self.append(DEBUG, b"")
    }

    pub(super) fn write_early_notes(&mut self) -> Result<()> {
        let lines = std::mem::take(&mut self.early_notes);
        self.append(DEBUG, lines.as_bytes())
    }

    fn append(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if !self.ranks.is_first() {
            return Ok(());
        }
        let path = self.file(name)?;
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(bytes)).map_err(Error::file(&path))
    }

    fn append_csv<R: IntoIterator<Item = String>>(
        &self,
        name: &str,
        records: impl IntoIterator<Item = R>,
    ) -> Result<()> {
        let path = self.path.join(name);
        let mut csv = csv::Writer::from_writer(Vec::new());
        records.into_iter().try_for_each(|record| csv.write_record(record)).map_err(Error::file(&path))?;
        self.append(name, &csv.into_inner().map_err(|cause| Error::file(&path)(cause.into_error()))?)
    }
}

fn unix_seconds() -> f64 {
    Timestamp::now().as_duration().as_secs_f64()
}

/// rlpyt writes `nan`, as Python does.
fn format_metric(value: f64) -> String {
    if value.is_nan() { "nan".into() } else { value.to_string() }
}

impl Logger for RunFolder {
    fn row(&mut self, row: &Row) -> Result<()> {
        if self.header.is_empty() {
            self.header = row.columns.iter().map(|(name, _)| name.clone()).collect();
            self.append_csv(PROGRESS, [self.header.clone()])?;
        }
        let metric = |name: &String| format_metric(row.get(name).unwrap_or(f64::NAN));
        self.append_csv(PROGRESS, [self.header.iter().map(metric)])?;
        self.append(EVENTS, &tensorboard::scalars(unix_seconds(), row))?;
        let lines = row.columns.iter().map(|(name, value)| format!("\n    {name:<32} {}", format_metric(*value)));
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
        self.early_notes += &format!("{:.3} | {text}\n", Timestamp::now());
        if self.has_checkpoint() { Ok(()) } else { self.write_early_notes() }
    }
}
