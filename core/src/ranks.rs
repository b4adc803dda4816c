//! The processes that train one agent together.

use std::fmt::Debug;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, Seed};

/// The collective operations by which ranks reach each other. All of them make the same calls in the same order, and
/// each call waits for them all.
#[doc(alias = "Link")]
pub trait ProcessGroup: Debug + Send + Sync {
    /// This process's rank, from 0.
    fn rank(&self) -> usize;

    /// The number of ranks: the world size.
    fn count(&self) -> usize;

    /// Fills `sum` with the sum of every rank's `own`. All get the same bits.
    fn sum(&self, own: &[f32], sum: &mut [f32]) -> Result<()>;

    /// Every rank's `own`, in their order.
    fn gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>>;
}

/// The processes of a run, as one of them sees them. The default is a process by itself.
///
/// Each method that can fail waits for all ranks to call it.
#[derive(Clone, Debug, Default)]
pub struct Ranks(Option<Arc<dyn ProcessGroup>>);

impl Ranks {
    /// The ranks of a process group.
    pub fn new(group: impl ProcessGroup + 'static) -> Self {
        Self((group.count() > 1).then(|| Arc::new(group) as _))
    }

    /// This process's rank, from 0.
    pub fn rank(&self) -> usize {
        self.0.as_ref().map_or(0, |group| group.rank())
    }

    /// The number of ranks: the world size.
    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |group| group.count())
    }

    /// Whether this is rank 0, which logs and evaluates.
    pub fn is_first(&self) -> bool {
        self.rank() == 0
    }

    /// The seed of this rank's sampler, replay and algorithm. The agent takes the run's, so that all start alike.
    pub fn own_seed(&self, of_run: Seed) -> Seed {
        if self.is_first() { of_run } else { of_run.derive("rank").nth(self.rank()) }
    }

    /// Fills `sum`, which is as long as `own`, with the sum of every rank's `own`.
    pub fn sum(&self, own: &[f32], sum: &mut [f32]) -> Result<()> {
        match &self.0 {
            Some(group) => return group.sum(own, sum),
            None => sum.copy_from_slice(own),
        }
        Ok(())
    }

    /// Every rank's `own`, in their order.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<Vec<T>> {
        let Some(group) = &self.0 else { return Ok(vec![own]) };
        let failed = |cause| Error::Failed(format!("the ranks are out of step: {cause}"));
        let all = group.gather(&postcard::to_stdvec(&own).map_err(failed)?)?;
        all.iter().map(|bytes| postcard::from_bytes(bytes).map_err(failed)).collect()
    }

    /// Gives every rank the `own` of rank 0.
    #[doc(alias = "of_first")]
    pub fn broadcast<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<T> {
        let first = self.gather(self.is_first().then_some(own))?.into_iter().flatten().next();
        first.ok_or_else(|| Error::Failed("rank 0 sent nothing".into()))
    }

    /// The name of [`broadcast`](Self::broadcast) in release 0.1.0.
    #[doc(hidden)]
    pub fn of_first<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<T> {
        self.broadcast(own)
    }

    /// Whether `own` holds on any rank.
    pub fn any(&self, own: bool) -> Result<bool> {
        let mut count = [0.0];
        self.sum(&[own.into()], &mut count).map(|()| count[0] > 0.0)
    }

    /// Waits until every rank has called it.
    #[doc(alias = "meet")]
    pub fn barrier(&self) -> Result<()> {
        self.any(false).map(drop)
    }

    /// The name of [`barrier`](Self::barrier) in release 0.1.0.
    #[doc(hidden)]
    pub fn meet(&self) -> Result<()> {
        self.barrier()
    }

    /// Whether `own` holds on every rank.
    pub fn all(&self, own: bool) -> Result<bool> {
        self.any(!own).map(|any| !any)
    }
}
