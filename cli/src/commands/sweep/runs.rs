//! Which folder each run of a sweep has, and how it stands there.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use rlburn::Registry;
use rlburn::core::{Error, Result};
use rlburn::internal::{Recipe, Settings, deciding, read_settings_text};
use rlburn::runners::{MemoryEstimate, RunFolder, RunState};
use toml::Table;

use super::grid::Cell;
use crate::files;

/// What a run's processes print is added to this file of its folder.
pub(super) const OUTPUT: &str = "output.log";

/// The settings that decide a run's results.
type Identity = BTreeMap<String, String>;

pub(super) struct Run {
    pub(super) folder: PathBuf,
    /// Its settings, if it has yet to be given its folder.
    new: Option<Table>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Standing {
    New,
    Running,
    /// It was stopped or killed.
    Unfinished,
    /// It failed, for this reason.
    Failed(String),
    Finished,
}

impl Standing {
    pub(super) fn word(&self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Running => "running",
            Self::Unfinished => "unfinished",
            Self::Failed(_) => "failed",
            Self::Finished => "finished",
        }
    }
}

impl Run {
    /// From here on, `rlburn resume` runs it.
    pub(super) fn create(&mut self) -> Result<()> {
        self.new.take().map_or(Ok(()), |settings| RunFolder::create(&self.folder)?.save_config(&settings.to_string()))
    }

    /// The memory that it will take, unless it would be refused now.
    pub(super) fn memory(&self, registry: &Registry) -> Option<MemoryEstimate> {
        let settings = Settings::read(&RunFolder::config_path(&self.folder));
        settings.and_then(|settings| Recipe::resolve(registry, settings)?.rehearse(u64::MAX)).ok()
    }

    pub(super) fn standing(&self) -> Standing {
        if RunFolder::is_in_use(&self.folder) {
            return Standing::Running;
        }
        let status = RunFolder::status_of(&self.folder);
        if status.is_some_and(|status| status.is_finished()) {
            return Standing::Finished;
        }
        // A run whose settings are refused ends before it has a status.
        let output = fs::read_to_string(self.folder.join(OUTPUT)).unwrap_or_default();
        match (output.lines().last().and_then(|line| line.strip_prefix("error: ")), status.map(|status| status.state)) {
            (Some(reason), _) => Standing::Failed(reason.into()),
            (_, Some(RunState::Failed)) => Standing::Failed("its debug.log says why".into()),
            (_, Some(_)) => Standing::Unfinished,
            (_, None) => Standing::New,
        }
    }
}

/// Builds the parts of each new run, once for all its seeds. Gives the runs that are refused, and why.
pub(super) fn refusals<'a>(runs: &'a [Run], registry: &Registry) -> Vec<(&'a Run, Error)> {
    let check = |resolved: &Table| {
        let settings = Settings::parse(&resolved.to_string(), "the run")?;
        // With one step, whether replay fits is left to the machine that runs it.
        Recipe::for_new_run(registry, settings)?.rehearse(1).map(drop)
    };
    let mut sound = HashSet::new();
    let mut refusals = Vec::new();
    for (run, resolved) in runs.iter().filter_map(|run| Some((run, run.new.as_ref()?))) {
        let mut settings = identity(resolved);
        settings.remove("run.seed");
        if !sound.contains(&settings) {
            match check(resolved) {
                Ok(()) => _ = sound.insert(settings),
                Err(error) => refusals.push((run, error)),
            }
        }
    }
    refusals
}

/// Finds each cell's run below `out` by its settings, or else a free folder for it. Cells that are alike are one run.
pub(super) fn place(cells: Vec<Cell>, out: &Path, registry: &Registry) -> Result<Vec<Run>> {
    let wanted: HashSet<Identity> = cells.iter().map(|cell| identity(&cell.resolved)).collect();
    let taken = files::find_folders(out, |folder| RunFolder::config_path(folder).exists())?;
    let known = |folder: &PathBuf| Some((identity_of(folder, &wanted, registry)?, folder.clone()));
    let (found, mut seen): (HashMap<_, _>, _) = (taken.iter().rev().filter_map(known).collect(), HashSet::new());
    let mut taken: HashSet<PathBuf> = taken.into_iter().collect();
    let mut runs = Vec::new();
    for Cell { name, resolved, .. } in cells.into_iter().filter(|cell| seen.insert(identity(&cell.resolved))) {
        if let Some(folder) = found.get(&identity(&resolved)) {
            runs.push(Run { folder: folder.clone(), new: None });
            continue;
        }
        let (mut folder, mut number) = (out.join(&name), 1);
        while taken.contains(&folder) {
            (folder, number) = (out.join(&name), number + 1);
            folder.as_mut_os_string().push(format!("-{number}"));
        }
        taken.insert(folder.clone());
        runs.push(Run { folder, new: Some(resolved) });
    }
    Ok(runs)
}

/// A file from an earlier release lacks the newer settings, so one that is not `wanted` as it stands is resolved again.
fn identity_of(folder: &Path, wanted: &HashSet<Identity>, registry: &Registry) -> Option<Identity> {
    let text = read_settings_text(&RunFolder::config_path(folder)).ok()?;
    let again = || Some(identity(&Recipe::resolve(registry, Settings::parse(&text, "").ok()?).ok()?.resolved));
    Some(identity(&text.parse().ok()?)).filter(|own| wanted.contains(own)).or_else(again)
}

fn identity(resolved: &Table) -> Identity {
    deciding(resolved).into_iter().map(|(name, value)| (name, value.to_string())).collect()
}
