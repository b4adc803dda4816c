//! Where environments come from.

use std::sync::Arc;
use std::time::Duration;

use rlburn_core::Result;

use crate::interpreter::Interpreter;
use crate::link::Link;

/// What makes environments, and in which Python.
#[derive(Clone)]
pub struct Source {
    /// What makes them.
    pub maker: Maker,
    /// What workers run.
    pub python: Interpreter,
}

/// What makes environments.
#[derive(Clone)]
pub enum Maker {
    /// `gymnasium.make`, with `ID` or `module:ID`.
    Id(String),
    /// A Python function, pickled as `worker/making.py` describes.
    Function(Arc<[u8]>),
    /// A vector environment that exists already, behind each of the links that this gives.
    Vector(Arc<dyn Fn() -> Box<dyn Link> + Send + Sync>),
}

impl Source {
    pub(crate) fn id(&self) -> Option<&str> {
        if let Maker::Id(id) = &self.maker { Some(id) } else { None }
    }

    /// Starts worker number `index`, which may be silent for up to `timeout`.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(crate) fn connect(&self, index: usize, timeout: Duration) -> Result<Box<dyn Link>> {
        match &self.maker {
            Maker::Vector(connect) => Ok(connect()),
            #[cfg(unix)]
            _ => Ok(Box::new(crate::process::Process::start(&self.python, index, timeout)?)),
            #[cfg(not(unix))]
            _ => Err(rlburn_core::Error::Invalid("Python workers need Linux or another Unix".into())),
        }
    }
}
