//! A connection to Python.

use rlburn_core::Result;

/// Carries messages to a `Server` of `worker/server.py`, and its replies back.
pub trait Link: Send {
    /// Sends a message, whose reply must be received before the next is sent.
    fn send(&mut self, message: &[u8]) -> Result<()>;

    /// Waits for the reply.
    fn receive(&mut self) -> Result<Vec<u8>>;
}
