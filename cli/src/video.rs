//! Recording one episode as a GIF.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gif::{DisposalMethod, Encoder, Frame, Repeat};
use rlburn::core::{
    ColumnWriter, Env, EnvSpec, Error, Picture, Result, Rng, Seed, StateReader, StateWriter, Stateful, Step, Values,
    ValuesMut,
};

/// The shortest delay of a frame, in hundredths of a second. Browsers slow a shorter one down to a tenth.
const MIN_DELAY: f64 = 2.0;
/// How long the last frame stays before the video starts again.
const LAST_SECONDS: f64 = 1.0;

/// Records the first episode of the environment that it [wraps](VideoRecorder::wrap).
#[derive(Clone)]
pub(crate) struct VideoRecorder(Arc<Mutex<Recording>>);

struct Recording {
    encoder: Encoder<BufWriter<File>>,
    /// What the frames so far add up to.
    shown: Vec<[u8; 3]>,
    /// The latest frame, which is not written yet.
    newest: Picture,
    /// Hundredths of a second that the frames so far are short of.
    delay_owed: f64,
    has_started: bool,
    is_over: bool,
}

impl VideoRecorder {
    /// `like` shows the size of the frames.
    pub(crate) fn new(file: &File, mut like: impl Env) -> Result<Self> {
        like.reset(&mut Seed::new(0).rng(), like.spec().observation.zeros(1).item_mut(0))?;
        let newest = render(&like)?;
        let writer = BufWriter::new(file.try_clone().map_err(failure)?);
        let mut encoder = Encoder::new(writer, newest.width, newest.height, &[]).map_err(failure)?;
        encoder.set_repeat(Repeat::Infinite).map_err(failure)?;
        let recording =
            Recording { encoder, shown: Vec::new(), newest, delay_owed: 0.0, has_started: false, is_over: false };
        Ok(Self(Arc::new(Mutex::new(recording))))
    }

    pub(crate) fn wrap(&self, env: Box<dyn Env>) -> Box<dyn Env> {
        Box::new(RecordedEnv { env, recorder: self.clone() })
    }

    /// Ends the file, once the environment has been dropped.
    pub(crate) fn finish(self) -> Result<()> {
        let recording = Arc::into_inner(self.0).ok_or_else(|| failure("the episode is still going on"))?;
        let mut recording = recording.into_inner().map_err(failure)?;
        recording.write_newest(LAST_SECONDS)?;
        recording.encoder.into_inner().map_err(failure)?.flush().map_err(failure)
    }

    fn recording(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Recording {
    fn hold(&mut self, picture: Picture) -> Result<()> {
        let size = |picture: &Picture| (picture.width, picture.height, picture.pixels.len());
        if size(&picture) != size(&self.newest) {
            return Err(Error::Invalid(
                "--video needs all of an environment's rendered frames to have one size".into(),
            ));
        }
        self.newest = picture;
        Ok(())
    }

    /// Writes only the rows that changed, and in them only the pixels that did.
    fn write_newest(&mut self, seconds: f64) -> Result<()> {
        self.delay_owed += 100.0 * seconds;
        let delay = self.delay_owed.round();
        if delay < MIN_DELAY {
            return Ok(());
        }
        self.delay_owed -= delay;
        let (pixels, width) = (&self.newest.pixels, usize::from(self.newest.width).max(1));
        let has_changed = |index: &usize| self.shown.get(*index) != Some(&pixels[*index]);
        let [top, bottom] = [(0..pixels.len()).find(has_changed), (0..pixels.len()).rfind(has_changed)]
            .map(|index| index.unwrap_or(0) / width);
        let rgba = |index| match pixels.get(index).filter(|_| has_changed(&index)) {
            Some(&[red, green, blue]) => [red, green, blue, u8::MAX],
            None => [0; 4],
        };
        let mut rows: Vec<u8> = (top * width..(bottom + 1) * width).flat_map(rgba).collect();
        let mut frame = Frame::from_rgba_speed(width as u16, (bottom + 1 - top) as u16, &mut rows, 10);
        (frame.top, frame.delay, frame.dispose) = (top as u16, delay as u16, DisposalMethod::Keep);
        self.shown.clone_from(pixels);
        self.encoder.write_frame(&frame).map_err(failure)
    }
}

struct RecordedEnv {
    env: Box<dyn Env>,
    recorder: VideoRecorder,
}

impl Env for RecordedEnv {
    fn spec(&self) -> EnvSpec {
        self.env.spec()
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.env.reset(rng, observation)?;
        let mut recording = self.recorder.recording();
        recording.is_over = recording.has_started;
        if recording.is_over { Ok(()) } else { recording.hold(render(&self.env)?) }
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        self.env.write_columns(columns)
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let (step, mut recording) = (self.env.step(action, rng, observation)?, self.recorder.recording());
        if !recording.is_over {
            let seconds = recording.newest.seconds;
            recording.write_newest(seconds)?;
            recording.hold(render(&self.env)?)?;
            recording.has_started = true;
        }
        Ok(step)
    }
}

/// An evaluation that is recorded as a video is never saved.
impl Stateful for RecordedEnv {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.env.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.env.restore(state)
    }
}

fn render(env: &impl Env) -> Result<Picture> {
    let refusal =
        || format!("--video needs rendered frames, and {} has none: give it an `Env::picture`", env.spec().id);
    env.picture().ok_or_else(|| Error::Invalid(refusal()))
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("cannot write the video: {cause}"))
}
