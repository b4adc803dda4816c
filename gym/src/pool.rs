//! Workers that share out environments, and take many calls in one message.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rlburn_core::{Error, Result};

use crate::link::Link;
use crate::protocol::{Bytes, Method, read_reply, write_call};
use crate::source::Source;

/// Each worker starts when it is first needed, and ends when this is dropped.
pub(crate) struct Pool {
    source: Source,
    /// The argument of [`Method::Configure`].
    request: Vec<u8>,
    timeout: Duration,
    workers: Vec<Mutex<Worker>>,
    envs: AtomicU32,
}

/// Where an environment is.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    worker: usize,
    env: u32,
}

#[derive(Default)]
struct Worker {
    link: Option<Box<dyn Link>>,
    /// Why its link was given up.
    failure: Option<String>,
    /// The next message, and the environments that it has calls for.
    message: Vec<u8>,
    queued: Vec<u32>,
    /// The environments that the last message had calls for, until its reply has been received.
    awaited: Vec<u32>,
    replies: HashMap<u32, Result<Vec<u8>>>,
}

impl Pool {
    pub(crate) fn new(source: Source, request: Vec<u8>, timeout: Duration, workers: usize) -> Self {
        let workers = (0..workers.max(1)).map(|_| Mutex::default()).collect();
        Self { source, request, timeout, workers, envs: AtomicU32::new(0) }
    }

    /// A place for one more environment. Those whose `index` is consecutive have different workers.
    pub(crate) fn add(&self, index: usize) -> Address {
        Address { worker: index % self.workers.len(), env: self.envs.fetch_add(1, Ordering::Relaxed) }
    }

    /// Makes a call, and waits for its reply.
    pub(crate) fn call(&self, address: Address, method: Method, argument: &[u8]) -> Result<Vec<u8>> {
        let mut worker = self.worker(address.worker);
        if worker.link.is_none() && worker.failure.is_none() {
            worker.link = Some(self.connect(address.worker)?);
        }
        worker.queue(address.env, method, argument);
        worker.reply(address.env)
    }

    /// Notes a call for a later message, to a worker that has started. [`finish`](Self::finish) must follow.
    pub(crate) fn begin(&self, address: Address, method: Method, argument: &[u8]) {
        self.worker(address.worker).queue(address.env, method, argument);
    }

    /// Waits for the reply to a call that has begun. First, all workers are set going on theirs.
    pub(crate) fn finish(&self, address: Address) -> Result<Vec<u8>> {
        let is_unsent = !self.worker(address.worker).queued.is_empty();
        if is_unsent {
            (0..self.workers.len()).try_for_each(|index| self.worker(index).send())?;
        }
        self.worker(address.worker).reply(address.env)
    }

    fn worker(&self, index: usize) -> MutexGuard<'_, Worker> {
        self.workers[index].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn connect(&self, index: usize) -> Result<Box<dyn Link>> {
        let mut link = self.source.connect(index, self.timeout)?;
        let mut message = Vec::new();
        write_call(&mut message, 0, Method::Configure, &self.request);
        link.send(&message)?;
        read_reply(&mut Bytes(&link.receive()?)).map(|_| link)
    }
}

impl Worker {
    fn queue(&mut self, env: u32, method: Method, argument: &[u8]) {
        write_call(&mut self.message, env, method, argument);
        self.queued.push(env);
    }

    /// Sends what is queued, unless a reply is awaited: two sides that both write could block each other.
    fn send(&mut self) -> Result<()> {
        if self.queued.is_empty() || !self.awaited.is_empty() {
            return Ok(());
        }
        let message = std::mem::take(&mut self.message);
        std::mem::swap(&mut self.queued, &mut self.awaited);
        self.with_link(|link| link.send(&message))
    }

    fn reply(&mut self, env: u32) -> Result<Vec<u8>> {
        loop {
            if let Some(reply) = self.replies.remove(&env) {
                return reply;
            }
            self.send()?;
            let replies = self.with_link(|link| link.receive())?;
            let mut replies = Bytes(&replies);
            self.replies.extend(self.awaited.drain(..).map(|env| (env, read_reply(&mut replies))));
        }
    }

    /// After a failure the link is out of step, so it is given up.
    fn with_link<T>(&mut self, work: impl FnOnce(&mut dyn Link) -> Result<T>) -> Result<T> {
        let Some(link) = &mut self.link else {
            return Err(Error::Failed(self.failure.clone().unwrap_or("the worker has not started".into())));
        };
        work(&mut **link).inspect_err(|error| {
            self.link = None;
            self.failure = Some(error.to_string());
        })
    }
}
