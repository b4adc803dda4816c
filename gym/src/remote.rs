//! An environment that is in Python, and how its state is saved: as a pickle, and as the calls that led to it.

use std::sync::Arc;

use crc32c::crc32c_append;
use rand::RngExt;
use rlburn_core::{Error, Result, Rng, StateReader, StateWriter, Stateful};
use serde::{Deserialize, Serialize};

use crate::pool::{Address, Pool};
use crate::protocol::Method;

/// A history that grows past this is dropped.
const MAX_HISTORY_BYTES: usize = 1 << 24;

/// The longest history that is replayed though there is a whole pickle.
const MAX_NEEDLESS_CALLS: usize = 20_000;

/// What a resumed run says that its checkpoint lacks.
const LACKING: &str = "the state of a Python environment, which could be neither unpickled nor replayed";

/// An environment, or a vector environment. It is made at its first reset.
pub(crate) struct Remote {
    pool: Arc<Pool>,
    address: Address,
    past: PastV1,
    /// The action of a step that has begun.
    pending: Option<Vec<u8>>,
}

#[derive(Default, Serialize, Deserialize)]
struct PastV1 {
    /// The seed that it was made with, once it has been.
    made_with: Option<u32>,
    history: Option<HistoryV1>,
}

/// Every call since it was last seeded, and a checksum of the replies.
#[derive(Default, Serialize, Deserialize)]
struct HistoryV1 {
    calls: Vec<(Method, Vec<u8>)>,
    checksum: u32,
    bytes: usize,
}

impl Remote {
    pub(crate) fn new(pool: Arc<Pool>, index: usize) -> Self {
        Self { address: pool.add(index), pool, past: PastV1::default(), pending: None }
    }

    pub(crate) fn is_made(&self) -> bool {
        self.past.made_with.is_some()
    }

    /// How many calls a replay would take, if there can be one.
    pub(crate) fn history_len(&self) -> Option<usize> {
        self.past.history.as_ref().map(|history| history.calls.len())
    }

    /// Resets each environment with a seed from its own stream.
    pub(crate) fn reset_with_seeds(&mut self, rngs: &mut [Rng]) -> Result<Vec<u8>> {
        // Simulators in C take a seed as an `int`.
        let seeds: Vec<u32> = rngs.iter_mut().map(|rng| rng.random_range(0..1 << 31)).collect();
        if !self.is_made() {
            self.call(Method::Make, &seeds[0].to_le_bytes())?;
            self.past.made_with = Some(seeds[0]);
        }
        self.past.history = Some(HistoryV1::default());
        self.call_and_note(Method::Reset, seeds.into_iter().flat_map(u32::to_le_bytes).collect())
    }

    /// Resets it, and its own random stream goes on.
    pub(crate) fn reset(&mut self) -> Result<Vec<u8>> {
        self.call_and_note(Method::Reset, Vec::new())
    }

    pub(crate) fn begin_step(&mut self, action: &[u8]) {
        if self.is_made() && self.pending.is_none() {
            self.pool.begin(self.address, Method::Step, action);
            self.pending = Some(action.to_vec());
        }
    }

    pub(crate) fn step(&mut self, action: &[u8]) -> Result<Vec<u8>> {
        if !self.is_made() {
            return Err(Error::Invalid("it must be reset before its first step".into()));
        }
        let Some(action) = self.pending.take_if(|begun| begun == action) else {
            return self.call_and_note(Method::Step, action.to_vec());
        };
        let reply = self.pool.finish(self.address)?;
        self.note(Method::Step, action, &reply);
        Ok(reply)
    }

    pub(crate) fn call(&self, method: Method, argument: &[u8]) -> Result<Vec<u8>> {
        if self.pending.is_some() {
            return Err(Error::Failed("it is in the middle of another step".into()));
        }
        self.pool.call(self.address, method, argument)
    }

    fn call_and_note(&mut self, method: Method, argument: Vec<u8>) -> Result<Vec<u8>> {
        let reply = self.call(method, &argument)?;
        self.note(method, argument, &reply);
        Ok(reply)
    }

    fn note(&mut self, method: Method, argument: Vec<u8>, reply: &[u8]) {
        let Some(history) = &mut self.past.history else { return };
        history.checksum = crc32c_append(history.checksum, reply);
        history.bytes += size_of::<(Method, Vec<u8>)>() + argument.len();
        history.calls.push((method, argument));
        if history.bytes > MAX_HISTORY_BYTES {
            self.past.history = None;
        }
    }

    /// Restores it from its past and from what [`Method::Pickle`] gave. Says whether that could be done.
    ///
    /// The two add to each other. Only a replay is checked, and restores what is outside the object, such as a
    /// simulator. Only a pickle has what is from before the last seed, and what no seed decides.
    fn recover(&self, seed: u32, pickled: &[u8]) -> bool {
        let does = |method, argument: &[u8]| self.call(method, argument).is_ok();
        let make = || does(Method::Make, &seed.to_le_bytes());
        let usable = pickled.split_first().filter(|(_, pickle)| make() && does(Method::TryPickle, pickle));
        let Some((&flag, pickle)) = usable else { return make() && self.replay() };

        let is_selective = flag != 0;
        let is_worth_replaying = is_selective || self.history_len().is_some_and(|len| len <= MAX_NEEDLESS_CALLS);
        let is_replayed = make() && is_worth_replaying && self.replay();
        // A selective pickle could spoil what the replay has restored.
        (is_selective && is_replayed) || does(Method::Unpickle, pickle)
    }

    /// Repeats its history. Says whether it gave all that it gave the first time.
    fn replay(&self) -> bool {
        let Some(history) = &self.past.history else { return false };
        let repeat = |checksum, (method, argument): &(Method, Vec<u8>)| {
            self.call(*method, argument).map(|reply| crc32c_append(checksum, &reply))
        };
        history.calls.iter().try_fold(0, repeat).is_ok_and(|checksum| checksum == history.checksum)
    }
}

impl Stateful for Remote {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("gym", 1)?;
        state.value(&self.past)?;
        state.bytes(&if self.is_made() { self.call(Method::Pickle, &[])? } else { Vec::new() })
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("gym", 1)?;
        self.past = state.value()?;
        let pickled = state.bytes()?;
        if self.past.made_with.is_some_and(|seed| !self.recover(seed, &pickled)) {
            self.past = PastV1::default();
            state.decline(LACKING);
        }
        Ok(())
    }
}
