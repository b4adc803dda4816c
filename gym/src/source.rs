//! Where environments come from.

use std::sync::Arc;
use std::time::Duration;

use rlburn_core::Result;

use crate::link::Link;

/// What makes environments.
#[derive(Clone)]
pub enum Source {
    /// `gymnasium.make`, with `ID` or `module:ID`.
    Id(String),
    /// A Python function, pickled as `worker/making.py` describes.
    Function(Arc<[u8]>),
    /// A vector environment that exists already, behind each of the links that this gives.
    Vector(Arc<dyn Fn() -> Box<dyn Link> + Send + Sync>),
}

impl Source {
    /// Starts worker number `index`, which may be silent for up to `timeout`.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(crate) fn connect(&self, index: usize, timeout: Duration) -> Result<Box<dyn Link>> {
        match self {
            Self::Vector(connect) => Ok(connect()),
            #[cfg(unix)]
            _ => Ok(Box::new(crate::process::Process::start(index, timeout)?)),
            #[cfg(not(unix))]
            _ => Err(rlburn_core::Error::Invalid("Python workers need Linux or another Unix".into())),
        }
    }
}
