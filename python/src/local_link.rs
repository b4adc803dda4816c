//! A link to an environment of the calling process.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use rlburn::gym::internal::Link;
use rlburn::{Error, Result};

use crate::host::Host;

/// Has the calling thread answer each message, through a `Server` of its own.
pub(crate) struct LocalLink {
    host: Host,
    /// Gives a new server.
    serve: Arc<Py<PyAny>>,
    server: Option<Py<PyAny>>,
    message: Vec<u8>,
}

impl LocalLink {
    pub(crate) fn new(host: Host, serve: Arc<Py<PyAny>>) -> Self {
        Self { host, serve, server: None, message: Vec::new() }
    }
}

impl Link for LocalLink {
    fn send(&mut self, message: &[u8]) -> Result<()> {
        self.message = message.to_vec();
        Ok(())
    }

    fn receive(&mut self) -> Result<Vec<u8>> {
        let serve = self.serve.clone();
        let server = self.server.take();
        let message = std::mem::take(&mut self.message);
        let answered = self.host.call(move |py| {
            let server = server.map_or_else(|| serve.call0(py), Ok)?;
            let reply: PyBackedBytes = server.bind(py).call_method1("answer", (message,))?.extract()?;
            Ok((server, reply.to_vec()))
        });
        let (server, reply) = answered.ok_or_else(|| Error::Failed("Python was interrupted".into()))?;
        self.server = Some(server);
        Ok(reply)
    }
}
