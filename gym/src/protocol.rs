//! The messages between this crate and `worker/server.py`. All numbers are little-endian.
//!
//! A message is a row of calls, each of an environment's number (`u32`), a [`Method`] (`u8`), a length (`u64`) and that
//! many bytes. Its reply has, for each call, a status (`u8`), a length (`u64`) and that many bytes.

use rlburn_core::settings::Table;
use rlburn_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::layout::Layout;

/// What a call asks for. Checkpoints store these by their place.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Method {
    /// Takes a [`Request`] as a line of JSON, and then any pickled function.
    Configure,
    /// Makes and resets an environment, and gives a [`Description`] as JSON.
    Describe,
    /// Takes a seed, and makes the environment, in place of any earlier one.
    Make,
    /// Takes a seed for each environment, or none, and gives what each shows.
    Reset,
    /// Takes the actions, and gives a record for each environment.
    Step,
    /// Gives a height and a width (`u16`), the frames in a second (`f32`), and the pixels.
    Render,
    /// Gives nothing, or else whether the environment chose what to pickle (`u8`) and the pickle.
    Pickle,
    /// Takes a pickle, and puts its state into the environment.
    Unpickle,
    /// Takes a pickle, and fails if the environment cannot be used with that state. It must be made again afterwards.
    TryPickle,
}

/// What a worker is told first.
#[derive(Serialize)]
pub(crate) struct Request<'a> {
    pub(crate) id: Option<&'a str>,
    pub(crate) kwargs: &'a Table,
    pub(crate) metrics: &'a [String],
    pub(crate) action_mask: bool,
    pub(crate) renders: bool,
    pub(crate) layout: Option<&'a Layout>,
}

/// What an environment was found to be.
#[derive(Clone, Deserialize)]
pub(crate) struct Description {
    pub(crate) name: String,
    pub(crate) layout: Layout,
    /// 1, unless it is a vector environment.
    pub(crate) envs: usize,
}

pub(crate) fn write_call(message: &mut Vec<u8>, env: u32, method: Method, argument: &[u8]) {
    message.extend(env.to_le_bytes());
    message.push(method as u8);
    message.extend((argument.len() as u64).to_le_bytes());
    message.extend(argument);
}

/// Reads the reply to one call, which is an error if Python gave one.
pub(crate) fn read_reply(replies: &mut Bytes<'_>) -> Result<Vec<u8>> {
    let [status] = replies.array()?;
    let length = u64::from_le_bytes(replies.array()?);
    let reply = replies.take(length as usize)?;
    match status {
        0 => Ok(reply.to_vec()),
        1 => Err(Error::Invalid(String::from_utf8_lossy(reply).into())),
        _ => Err(Error::Failed(String::from_utf8_lossy(reply).into())),
    }
}

/// What is left to read of a reply.
pub(crate) struct Bytes<'a>(pub(crate) &'a [u8]);

impl<'a> Bytes<'a> {
    pub(crate) fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| Error::Failed("Python's reply ends too early".into()))
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.take(N)?;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    pub(crate) fn flag(&mut self) -> Result<bool> {
        self.array().map(|[byte]| byte != 0)
    }

    pub(crate) fn float(&mut self) -> Result<f32> {
        self.array().map(f32::from_le_bytes)
    }
}
