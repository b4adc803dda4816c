//! `status.json`

use std::fs;
use std::path::Path;

use rlburn_core::settings::within;
use rlburn_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{RunFolder, STATUS};

/// How a run stands. One that was killed is still `Running`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RunState {
    /// It has not said that it ended.
    Running,
    /// It was asked to stop, and saved a checkpoint.
    Stopped,
    /// An error ended it.
    Failed,
    /// It took the steps that it then had been asked for.
    Finished,
}

/// What a run's `status.json` says of it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// How it stands.
    pub state: RunState,
    /// The steps that it had taken when it ended, or at its last row.
    pub steps: u64,
    /// The steps that it was last asked for.
    pub total_steps: u64,
}

impl Status {
    /// Whether it has taken all those steps, and ended properly.
    pub fn is_finished(&self) -> bool {
        self.state == RunState::Finished && self.steps >= self.total_steps
    }
}

#[derive(Serialize, Deserialize)]
struct StatusV1 {
    state: RunState,
    steps: u64,
    total_steps: u64,
    /// The version of rlburn that wrote it. 0.1.0 left it out.
    version: Option<String>,
}

pub(crate) fn check_steps(steps: u64) -> Result<()> {
    within("run.steps", steps, 1..=1 << 50)
}

impl RunFolder {
    /// How the run in `folder` stands, once it has started.
    pub fn status_of(folder: &Path) -> Option<Status> {
        let StatusV1 { state, steps, total_steps, .. } =
            serde_json::from_slice(&fs::read(folder.join(STATUS)).ok()?).ok()?;
        Some(Status { state, steps, total_steps })
    }

    /// The steps that the run was last asked for.
    pub fn total_steps(&self) -> Option<u64> {
        self.status().map(|status| status.total_steps)
    }

    /// Notes at once that the run is to take more steps, so that a kill before its next checkpoint does not lose that.
    pub fn extend_to(&self, total_steps: u64) -> Result<()> {
        check_steps(total_steps)?;
        let shorter = self.status().filter(|status| status.total_steps < total_steps);
        shorter.map_or(Ok(()), |status| self.save_status(Status { total_steps, ..status }))
    }

    pub(crate) fn status(&self) -> Option<Status> {
        Self::status_of(&self.path)
    }

    pub(crate) fn save_status(&self, Status { state, steps, total_steps }: Status) -> Result<()> {
        let stored = StatusV1 { state, steps, total_steps, version: Some(env!("CARGO_PKG_VERSION").into()) };
        let json = serde_json::to_string(&stored).map_err(Error::file(&self.path))?;
        self.replace(STATUS, (json + "\n").as_bytes())
    }
}
