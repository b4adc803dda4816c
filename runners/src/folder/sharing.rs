//! One folder for several ranks.

use std::path::PathBuf;

use rlburn_core::{Error, Ranks, Result};

use super::{Claim, RunFolder};

impl RunFolder {
    /// The folder that rank 0 gets from `claim`, such as `|| RunFolder::open(path)`, for each of the `ranks`.
    ///
    /// All must see the same files. Each adds its own part of every checkpoint, and rank 0 writes the rest. They go on
    /// from the newest checkpoint of which every part is whole.
    pub fn shared(ranks: &Ranks, claim: impl FnOnce() -> Result<Self>) -> Result<Self> {
        let claimed = ranks.is_first().then(claim).transpose()?;
        claimed.iter().try_for_each(|folder| folder.check_ranks(ranks.count()))?;
        let path: PathBuf = ranks.broadcast(claimed.as_ref().map(|folder| folder.path.clone()).unwrap_or_default())?;
        let mut folder = match claimed {
            Some(folder) => folder,
            None => Self::claimed(&path, Claim::join(&path)?),
        };
        folder.ranks = ranks.clone();
        if !ranks.is_first() {
            folder.find_checkpoint()?;
        }
        let mut newest = ranks.gather(folder.checkpoint_steps())?;
        let has_begun = newest.iter().any(|steps| *steps > Some(0));
        while newest.iter().any(|steps| *steps != newest[0]) {
            if newest.iter().any(|steps| *steps < folder.checkpoint_steps()) {
                folder.pass_over_checkpoint()?;
            }
            newest = ranks.gather(folder.checkpoint_steps())?;
        }
        if has_begun && !folder.has_checkpoint() {
            return Err(Error::Failed(
                "no checkpoint has a whole part for every rank. To start again, delete them".into(),
            ));
        }
        Ok(folder)
    }
}
