//! The Python that workers run.

use std::io::Write;
use std::path::PathBuf;
use std::process::ChildStdin;
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// A Python, and a hold on the workers that run it. Clones share that hold.
#[derive(Clone, Default)]
pub struct Interpreter {
    program: Option<PathBuf>,
    /// The input of each worker's watchdog.
    lifelines: Arc<Mutex<Vec<Weak<ChildStdin>>>>,
}

impl Interpreter {
    /// This `program`, unless `RLBURN_PYTHON` names another. The default is the `python3` on the path.
    pub fn new(program: PathBuf) -> Self {
        Self { program: Some(program), ..Self::default() }
    }

    /// Kills every worker now, so that whoever waits for one gets an error.
    pub fn kill_workers(&self) {
        let lifelines = self.lifelines.lock().unwrap_or_else(PoisonError::into_inner);
        lifelines.iter().filter_map(Weak::upgrade).for_each(|lifeline| cut(&lifeline));
    }

    pub(crate) fn program(&self) -> PathBuf {
        let named = std::env::var_os("RLBURN_PYTHON").filter(|name| !name.is_empty()).map(PathBuf::from);
        named.or(self.program.clone()).unwrap_or("python3".into())
    }

    pub(crate) fn hold(&self, lifeline: &Arc<ChildStdin>) {
        let mut lifelines = self.lifelines.lock().unwrap_or_else(PoisonError::into_inner);
        lifelines.retain(|own| own.strong_count() > 0);
        lifelines.push(Arc::downgrade(lifeline));
    }
}

/// Has a watchdog kill its worker. To close the pipe would not do, if a fork of this process has it too.
pub(crate) fn cut(mut lifeline: &ChildStdin) {
    // It fails only if the watchdog has gone already.
    let _ = lifeline.write_all(b"\n");
}
