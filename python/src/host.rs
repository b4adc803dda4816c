//! The Python thread that called. It waits without the GIL, and runs all Python code that the work asks for.
//!
//! Only that thread is told of signals, and MLflow's runs and OpenGL's contexts belong to the thread that made them.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rlburn::gym::internal::Interpreter;
use rlburn::runners::Stop;
use rlburn::{Error, Result};

use crate::errors::exception;

/// The time between two looks for a signal.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// The time that work which is given up has to let go of its folder.
const LAST_WAIT: Duration = Duration::from_secs(1);

enum Message {
    Call(Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>),
    /// The work has returned.
    Done,
}

/// How other threads reach the calling one.
#[derive(Clone)]
pub(crate) struct Host(Sender<Message>);

impl Host {
    /// Has the calling thread run `call`, and waits for that. An exception stops the work, and is raised when it ends.
    pub(crate) fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
    ) -> Option<T> {
        let (sender, receiver) = mpsc::channel();
        self.0.send(Message::Call(Box::new(move |py| call(py).map(|result| drop(sender.send(result)))))).ok()?;
        receiver.recv().ok()
    }
}

/// Runs `work` on so many `threads`, or with 0 on all, and serves it meanwhile. An exception requests `stop`. If the
/// wait is then given up, so are the workers of `python`.
pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    threads: usize,
    stop: &Stop,
    python: &Interpreter,
    work: impl FnOnce(Host) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|cause| PyRuntimeError::new_err(format!("cannot start the threads: {cause}")))?;
    let (sender, receiver) = mpsc::channel();
    let worker = thread::Builder::new().spawn(move || {
        let result = pool.install(|| work(Host(sender.clone())));
        // Nobody listens after a second Ctrl-C.
        let _ = sender.send(Message::Done);
        result
    })?;
    let served = serve(py, receiver, stop);
    if served.is_err() {
        python.kill_workers();
        let start = Instant::now();
        py.detach(|| {
            while !worker.is_finished() && start.elapsed() < LAST_WAIT {
                thread::sleep(SIGNAL_PERIOD / 10);
            }
        });
    }
    served?;
    py.detach(|| worker.join()).unwrap_or_else(|panic| Err(Error::panic(&*panic))).map_err(exception)
}

/// Gives the first exception once the work has ended. One that a signal raises after a stop was requested ends the
/// wait.
fn serve(py: Python<'_>, mut receiver: Receiver<Message>, stop: &Stop) -> PyResult<()> {
    let mut outcome = Ok(());
    loop {
        let waiting = &mut receiver;
        let called = match py.detach(move || waiting.recv_timeout(SIGNAL_PERIOD)) {
            Ok(Message::Call(call)) => call(py),
            Err(RecvTimeoutError::Timeout) => Ok(()),
            Ok(Message::Done) | Err(RecvTimeoutError::Disconnected) => return outcome,
        };
        let signalled = match py.check_signals() {
            Err(impatience) if stop.is_requested() => return Err(impatience),
            signalled => signalled,
        };
        outcome = outcome.and(called).and(signalled);
        if outcome.is_err() {
            stop.request();
        }
    }
}
