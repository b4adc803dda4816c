//! A Python worker process, which never outlives this one.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write, stderr};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use rlburn_core::{Error, Result};

use crate::interpreter::{Interpreter, cut};
use crate::link::Link;

macro_rules! sources {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../worker/", $name, ".py")))),*]
    };
}

const BOOT: &str = include_str!("../worker/boot.py");

/// Each imports only those before it.
const SOURCES: [(&str, &str); 10] =
    sources!("errors", "layout", "spaces", "records", "streams", "making", "pickling", "server", "single", "process");

/// Kills its process group once its input has a line or is closed, as it is however this process ends. A thread of the
/// worker could not do that while an environment holds the GIL.
const WATCHDOG: &str = "trap '' INT TERM HUP; read line; kill -KILL 0";

/// The least time that Python is given to start, and to import Gymnasium.
const START_TIME: Duration = Duration::from_secs(120);

/// The time that a worker is given to close its environments.
const CLOSING_TIME: Duration = Duration::from_secs(5);

/// How long a reply is polled for. To wake a core that sleeps takes longer than many an environment's step.
const POLLING_TIME: Duration = Duration::from_micros(200);

/// A worker. It has a process group of its own, with whatever it starts, so a terminal's Ctrl-C does not reach it.
pub(crate) struct Process {
    /// Such as "Python worker 0 (process 4242)".
    name: String,
    socket: BufReader<UnixStream>,
    timeout: Duration,
    python: Child,
    /// Whether it may still be working on a message.
    is_busy: bool,
    _watchdog: Watchdog,
}

impl Process {
    /// Starts worker number `index`, which may be silent for up to `timeout`.
    pub(crate) fn start(interpreter: &Interpreter, index: usize, timeout: Duration) -> Result<Self> {
        let failed = |cause| Error::Failed(format!("cannot start a Python worker: {cause}"));
        let (socket, theirs) = UnixStream::pair().map_err(failed)?;
        let watchdog = Watchdog::start().map_err(failed)?;
        interpreter.hold(&watchdog.lifeline);
        let python = start_python(&interpreter.program(), theirs, &watchdog)?;
        let name = format!("Python worker {index} (process {})", python.id());
        let socket = BufReader::with_capacity(1 << 16, socket);
        let mut process = Self { name, socket, timeout, python, is_busy: true, _watchdog: watchdog };

        process.set_timeout(timeout.max(START_TIME)).map_err(failed)?;
        process.write(format!("{}\n", serde_json::json!(SOURCES)).as_bytes())?;
        let problem = process.receive()?;
        if !problem.is_empty() {
            return Err(Error::Invalid(String::from_utf8_lossy(&problem).into()));
        }
        process.set_timeout(timeout).map_err(failed)?;
        Ok(process)
    }

    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        self.timeout = timeout;
        self.socket.get_ref().set_read_timeout(Some(timeout))?;
        self.socket.get_ref().set_write_timeout(Some(timeout))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.is_busy = true;
        self.socket.get_ref().write_all(bytes).map_err(|cause| self.failure(&cause))
    }

    /// Returns once a reply has begun, or after a short while.
    fn poll(&mut self) -> io::Result<()> {
        let start = Instant::now();
        self.socket.get_ref().set_nonblocking(true)?;
        while self.socket.fill_buf().is_err() && start.elapsed() < POLLING_TIME {
            thread::yield_now();
        }
        self.socket.get_ref().set_nonblocking(false)
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        self.poll()?;
        let mut length = [0; 8];
        self.socket.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let mut reply = Vec::with_capacity(length.min(1 << 26) as usize);
        self.socket.by_ref().take(length).read_to_end(&mut reply)?;
        if reply.len() as u64 == length { Ok(reply) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    fn failure(&mut self, cause: &io::Error) -> Error {
        let is_silent = matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut);
        let problem = match self.wait(if is_silent { Duration::ZERO } else { CLOSING_TIME }) {
            Some(status) => format!("died ({status})"),
            None if is_silent => {
                let seconds = self.timeout.as_secs_f64();
                format!("was silent for {seconds} s, and was killed: if it needs longer, raise `env.timeout_seconds`")
            }
            None => format!("was lost: {cause}"),
        };
        Error::Failed(format!("{} {problem}", self.name))
    }

    /// How it ended, if it does within `time`.
    fn wait(&mut self, time: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            let status = self.python.try_wait().ok()?;
            if status.is_some() || start.elapsed() >= time {
                return status;
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Link for Process {
    fn send(&mut self, message: &[u8]) -> Result<()> {
        self.write(&[&(message.len() as u64).to_le_bytes(), message].concat())
    }

    fn receive(&mut self) -> Result<Vec<u8>> {
        let reply = self.read().map_err(|cause| self.failure(&cause))?;
        self.is_busy = false;
        Ok(reply)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Each of these fails only if the worker has gone already.
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
        if !self.is_busy {
            self.wait(CLOSING_TIME);
        }
        let _ = self.python.kill();
        let _ = self.python.wait();
    }
}

fn start_python(program: &Path, socket: UnixStream, watchdog: &Watchdog) -> Result<Child> {
    let mut command = Command::new(program);
    // What an environment prints goes to standard error, so standard output stays the caller's.
    command.args(["-u", "-c", BOOT]).stdin(OwnedFd::from(socket)).stdout(stderr());
    // Unless the user chose otherwise, a set of strings has one order in every worker, and a worker has one thread.
    for (name, value) in [("PYTHONHASHSEED", "0"), ("OMP_NUM_THREADS", "1")] {
        command.env(name, env::var_os(name).unwrap_or(value.into()));
    }
    command.process_group(watchdog.shell.id() as i32).spawn().map_err(|cause| {
        let cure = "install Python 3.10 or later and `pip install gymnasium`, or name such a Python in RLBURN_PYTHON";
        Error::Invalid(format!("cannot run `{}` ({cause}): {cure}", program.display()))
    })
}

/// The leader of a worker's process group.
struct Watchdog {
    shell: Child,
    lifeline: Arc<ChildStdin>,
}

impl Watchdog {
    fn start() -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut shell = command.process_group(0).spawn()?;
        let lifeline = shell.stdin.take().ok_or(ErrorKind::BrokenPipe)?.into();
        Ok(Self { shell, lifeline })
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        cut(&self.lifeline);
        let _ = self.shell.wait();
    }
}
