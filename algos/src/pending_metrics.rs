//! The metrics of updates, on their way from the device to the log.
//!
//! Reading a number from a GPU waits for all the work before it. So the numbers stay there, and many updates' worth are
//! read at once. The next batch is then gathered while the last one still runs.

use std::borrow::Cow;

use rlburn_core::{Error, Metrics, Result};
use rlburn_kernels::Download;
use rlburn_models::{AnyTensor, Tensor, values_together};

/// The most tensors that wait on a device: those of some tens of updates.
const MAX_WAITING: usize = 300;

/// What a tensor is read for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    /// If its one value is not finite, the error says `what` it is, and the `step`. It is logged if it has a `name`.
    Vital { name: Option<&'static str>, what: &'static str, step: u64 },
    /// One value in every `stride` is logged under `name`.
    Logged { name: &'static str, stride: usize },
    /// The user is told `text`, the first time in a run that a value is above `limit`.
    Watched { limit: f32, text: &'static str },
}

impl Purpose {
    /// Those of the two numbers that show whether a step went wrong: its loss, and the norm of its gradient.
    pub(crate) fn vitals(names: Option<[&'static str; 2]>, step: u64) -> [Self; 2] {
        [
            Self::Vital { name: names.map(|names| names[0]), what: "the loss", step },
            Self::Vital { name: names.map(|names| names[1]), what: "the gradient", step },
        ]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PendingMetrics {
    pub(crate) metrics: Metrics,
    pub(crate) has_warned: bool,
    /// Those of the downloads, and then those of the tensors that wait.
    purposes: Vec<Purpose>,
    downloads: Vec<Download>,
    waiting: Vec<AnyTensor>,
}

impl PendingMetrics {
    /// `names` are the log's first columns.
    pub(crate) fn new(names: &[&str]) -> Self {
        Self {
            metrics: Metrics::new(names),
            has_warned: false,
            purposes: Vec::new(),
            downloads: Vec::new(),
            waiting: Vec::new(),
        }
    }

    pub(crate) fn add<const D: usize>(&mut self, purpose: Purpose, tensor: Tensor<D>) {
        if !(self.has_warned && matches!(purpose, Purpose::Watched { .. })) {
            self.purposes.push(purpose);
            self.waiting.push(AnyTensor::new(tensor));
        }
    }

    /// Adds a step's loss and the norm of its gradient, with the names to log them under.
    pub(crate) fn add_vitals(&mut self, vitals: [Tensor<1>; 2], names: Option<[&'static str; 2]>, step: u64) {
        Purpose::vitals(names, step).into_iter().zip(vitals).for_each(|(purpose, vital)| self.add(purpose, vital));
    }

    /// Adds an output of a graph. Those cannot wait on the device, where the next replay overwrites them.
    pub(crate) fn add_download(&mut self, purpose: Purpose, download: Download) {
        self.downloads.extend(Download::start(&std::mem::take(&mut self.waiting)));
        self.purposes.push(purpose);
        self.downloads.push(download);
    }

    /// A copy in which nothing waits.
    pub(crate) fn up_to_date(&self) -> Result<Self> {
        let mut copy = self.clone();
        copy.read().map(|()| copy)
    }

    /// Reads them if that costs nothing, or if enough have gathered.
    pub(crate) fn read_if_due(&mut self) -> Result<()> {
        let is_due = self.purposes.len() >= MAX_WAITING || self.waiting.first().is_some_and(AnyTensor::is_on_host);
        if is_due { self.read() } else { Ok(()) }
    }

    pub(crate) fn read(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let downloads = std::mem::take(&mut self.downloads);
        let purposes = self.purposes.drain(..);
        let arrived = downloads.iter().map(downloaded).collect::<Result<Vec<_>>>()?;
        for (purpose, values) in purposes.zip(arrived.into_iter().map(Cow::from).chain(values_together(&waiting))) {
            match purpose {
                Purpose::Vital { what, step, .. } if !values[0].is_finite() => {
                    return Err(Error::Failed(format!("{what} is not finite ({}) at step {step}", values[0])));
                }
                Purpose::Vital { name, .. } => name.into_iter().for_each(|name| self.metrics.record(name, [values[0]])),
                Purpose::Logged { name, stride } => self.metrics.record(name, values.iter().copied().step_by(stride)),
                Purpose::Watched { limit, text } => {
                    if !self.has_warned && values.iter().any(|&value| value > limit) {
                        self.has_warned = true;
                        self.metrics.warn(text);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Waits for the values of `download`.
pub(crate) fn downloaded(download: &Download) -> Result<&[f32]> {
    download.values().map_err(|cause| Error::Failed(cause.to_string()))
}
