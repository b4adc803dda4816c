//! One Gymnasium environment, as an [`Env`].

use rlburn_core::{
    ColumnWriter, Env, EnvSpec, Picture, Result, Rng, StateReader, StateWriter, Stateful, Step, Values, ValuesMut,
};

use crate::protocol::{Bytes, Method};
use crate::record::Record;
use crate::remote::Remote;

/// After this many steps and resets, the next reset is seeded anew. That bounds the replay which restores a checkpoint.
const CALLS_PER_SEED: usize = 10_000;

/// An environment in a worker process, from [`Workers::env`](crate::Workers::env).
///
/// Python makes it at its first reset, with a seed from the caller's random stream. It is saved as a pickle, and as its
/// seed and its actions since. If neither restores it, it declines.
pub struct GymEnv {
    pub(crate) spec: EnvSpec,
    pub(crate) remote: Remote,
    pub(crate) record: Record,
    pub(crate) renders: bool,
}

impl GymEnv {
    fn render(&self) -> Result<Picture> {
        let reply = self.remote.call(Method::Render, &[])?;
        let mut reply = Bytes(&reply);
        let height = u16::from_le_bytes(reply.array()?);
        let width = u16::from_le_bytes(reply.array()?);
        let seconds = 1.0 / f64::from(reply.float()?);
        let (pixels, _) = reply.take(3 * usize::from(height) * usize::from(width))?.as_chunks();
        Ok(Picture::new(width, height, seconds, |column, row| pixels[row * usize::from(width) + column]))
    }
}

impl Env for GymEnv {
    fn spec(&self) -> EnvSpec {
        self.spec.clone()
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        let is_first = !self.remote.is_made();
        let reply = match self.remote.history_len() {
            Some(..CALLS_PER_SEED) => self.remote.reset()?,
            _ => self.remote.reset_with_seeds(std::slice::from_mut(rng))?,
        };
        if is_first && self.renders {
            // `picture` could not say what is wrong.
            self.render()?;
        }
        self.record.read_start(&mut Bytes(&reply))?;
        self.record.write_observation(observation)
    }

    fn begin_step(&mut self, action: Values<'_>) -> bool {
        self.remote.begin_step(action.as_bytes());
        true
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let step = self.record.read_step(&mut Bytes(&self.remote.step(action.as_bytes())?))?;
        self.record.write_observation(observation).map(|()| step)
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        self.record.write_columns(columns)
    }

    fn picture(&self) -> Option<Picture> {
        self.remote.is_made().then(|| self.render().ok()).flatten()
    }
}

impl Stateful for GymEnv {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.remote.save(state)?;
        self.record.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.remote.restore(state)?;
        self.record.restore(state)
    }
}
