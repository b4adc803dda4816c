//! Bringing a folder's files back to a checkpoint, or to the start. Whatever is newer is set aside, never deleted.

use std::fs;
use std::path::{Path, PathBuf};

use rlburn_agents::Weights;
use rlburn_core::{Error, Result};

use super::checkpoints::{ROLLED_BACK, Restored};
use super::{BEST, CHECKPOINTS, LATEST, PROGRESS, RunFolder, WEIGHTS, or_nothing};

/// Where the results go of a run that has to start again, and those that are newer than the checkpoint that it goes on
/// from.
const BEFORE_RESTART: &str = "before-restart";
const BEFORE_ROLLBACK: &str = "before-rollback";

impl RunFolder {
    /// Makes the folder ready for a run with nothing to go on from, unless the run has been here already. Gives the
    /// folder that earlier results were moved to, if there were any.
    pub(crate) fn start_afresh(&mut self) -> Result<Option<PathBuf>> {
        if !self.ranks.is_first() || !self.checkpoints()?.is_empty() {
            return Ok(None);
        }
        self.remove_partial_files()?;
        let has_weights = [LATEST, BEST, WEIGHTS].iter().any(|name| self.path.join(name).exists());
        let has_results = has_weights || !self.read(PROGRESS)?.is_empty();
        let results = [LATEST, WEIGHTS].into_iter().chain(ROLLED_BACK).filter(|_| has_results);
        let aside = self.set_aside(BEFORE_RESTART, results.map(PathBuf::from).collect())?;
        self.start_logs().map(|()| aside)
    }

    /// Takes back all that happened after a checkpoint. A finished run has only its last evaluation there, and keeps
    /// it. `weights` are the checkpoint's. Gives the folder that newer files were moved to, if there were any.
    pub(crate) fn roll_back(&mut self, to: &Restored, weights: &Weights) -> Result<Option<PathBuf>> {
        // Nothing is changed unless every rank was restored.
        let passed_over = self.ranks.gather(to.passed_over.clone())?.concat();
        self.write_early_notes()?;
        for (name, _) in &to.damaged {
            let path = self.file(name)?;
            fs::rename(&path, path.with_added_extension("damaged")).map_err(Error::file(&path))?;
        }
        let aside = if self.ranks.is_first() { self.roll_back_results(to, weights, passed_over)? } else { None };
        // No rank starts on its next checkpoint while the others' files are being tidied.
        self.ranks.barrier().map(|()| aside)
    }

    fn roll_back_results(&self, to: &Restored, weights: &Weights, mut newer: Vec<PathBuf>) -> Result<Option<PathBuf>> {
        self.remove_partial_files()?;
        let kept_weights = self.numbered(WEIGHTS, "safetensors")?.into_iter();
        newer.extend(kept_weights.filter(|(steps, _)| *steps > to.steps).map(|(_, name)| name));
        let has_its_tensors =
            |latest: Weights| latest.tensors.entries.iter().all(|entry| weights.tensors.get(&entry.key) == Some(entry));
        if !Weights::read(&self.file(LATEST)?).is_ok_and(has_its_tensors) {
            newer.push(LATEST.into());
        }
        let mut stale = Vec::new();
        for (name, saved) in ROLLED_BACK.into_iter().zip(&to.files) {
            let present = self.read(name)?;
            let is_final = to.was_finished && !present.is_empty();
            if present != *saved && !is_final {
                stale.push((name, saved));
            }
        }
        newer.extend(stale.iter().map(|(name, _)| name.into()));
        let aside = self.set_aside(BEFORE_ROLLBACK, newer)?;
        stale
            .into_iter()
            .filter(|(_, saved)| !saved.is_empty())
            .try_for_each(|(name, saved)| self.replace(name, saved))?;
        Ok(aside)
    }

    /// Moves those of these files that exist into a new subfolder, if there are any.
    fn set_aside(&self, subfolder: &str, mut names: Vec<PathBuf>) -> Result<Option<PathBuf>> {
        names.retain(|name| self.path.join(name).exists());
        if names.is_empty() {
            return Ok(None);
        }
        let aside = Self::create_numbered(self.file(subfolder)?)?.path;
        for name in names {
            let target = aside.join(&name);
            let made = target.parent().map_or(Ok(()), fs::create_dir_all);
            made.and(or_nothing(fs::rename(self.file(&name)?, &target))).map_err(Error::file(&target))?;
        }
        Ok(Some(aside))
    }

    /// What was being written when a process was killed.
    fn remove_partial_files(&self) -> Result<()> {
        let is_partial = |name: &&PathBuf| Path::extension(name) == Some("partial".as_ref());
        let names = [self.list(CHECKPOINTS)?, self.list(WEIGHTS)?].concat();
        names.iter().filter(is_partial).try_for_each(|name| self.remove(name))
    }
}
