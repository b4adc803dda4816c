//! From losses to new weights, for every algorithm: its optimizers, and what their steps find.

use std::ops::Range;

use rlburn_agents::Agent;
use rlburn_core::{Error, Metrics, Ranks, Result, Samples, StateReader, StateWriter, Stateful};
use rlburn_kernels::Download;
use rlburn_models::burn::module::Module;
use rlburn_models::{AnyTensor, Gradients, Learnable, Tensor};

use crate::pending_metrics::{PendingMetrics, Purpose};
use crate::{Adam, Optimizer, standstill};

/// An algorithm's optimizers and log, as a loss sees them during an update.
#[doc(alias = "Descent")]
pub struct Optimizers {
    /// The first is the main one. Each other has the name of the parameter group that it trains.
    groups: Vec<Named>,
    pub(crate) pending: PendingMetrics,
    pub(crate) steps: u64,
    /// The ranks of the main optimizer.
    pub(crate) ranks: Ranks,
    /// Set by an on-policy loss whose update is not to be made, nor any other from its batch.
    pub(crate) stops_early: bool,
    has_all_columns: bool,
    has_warned_of_standstill: bool,
}

struct Named {
    part: &'static str,
    /// Where its learning rate is logged.
    column: String,
    optimizer: Box<dyn Optimizer>,
}

impl Optimizers {
    /// `columns` follow the log's first two.
    pub(crate) fn new(optimizer: impl Optimizer + 'static, columns: &[&str]) -> Self {
        let ranks = optimizer.ranks();
        let groups = vec![Named { part: "", column: "lr".into(), optimizer: Box::new(optimizer) }];
        let pending = PendingMetrics::new(&[&["loss", "gradNorm"], columns].concat());
        Self {
            groups,
            pending,
            steps: 0,
            ranks,
            stops_early: false,
            has_all_columns: false,
            has_warned_of_standstill: false,
        }
    }

    pub(crate) fn add_optimizer(&mut self, part: &'static str, optimizer: impl Optimizer + 'static) {
        self.groups.push(Named { part, column: format!("{part}_lr"), optimizer: Box::new(optimizer) });
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.groups.iter().find(|named| named.optimizer.ranks().count() != self.ranks.count()) {
            Some(Named { part, .. }) => Err(Error::Invalid(format!(
                "the optimizer for `{part}` is not averaged over the ranks of the main one"
            ))),
            None => Ok(()),
        }
    }

    /// Ranks that each calibrated `agent` by their own observations would have unlike networks, so all take rank 0's.
    pub(crate) fn calibrate_alike(&self, agent: &mut impl Agent, samples: &Samples) -> Result<()> {
        if self.ranks.count() > 1 {
            let mut first_row = agent.spec().observation.zeros(samples.envs());
            let bytes =
                self.ranks.broadcast(samples.inputs.observation.items(0..samples.envs()).as_bytes().to_vec())?;
            first_row.values_mut().into_bytes().copy_from_slice(&bytes);
            agent.calibrate(first_row.values());
        }
        Ok(())
    }

    /// The clock of every schedule: the step at which this update came due.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Logs `values` as the metric `name`, which the loss must list in its `figures`.
    pub fn log<const D: usize>(&mut self, name: &'static str, values: Tensor<D>) {
        self.pending.add(Purpose::Logged { name, stride: 1 }, values);
    }

    /// Moves `network` one step down `loss`, with the optimizer of the parameter group `part`.
    pub fn step<N: Module>(&mut self, part: &str, network: &mut Learnable<N>, loss: Tensor<1>) -> Result<()> {
        let index = self.index_of(part)?;
        let gradients = network.backward(&loss);
        self.pass_on_warnings(network);
        let norm = network.change_parameters(|parameters| self.apply(index, parameters, &gradients))?;
        self.pending.add_vitals([loss, norm], None, self.steps);
        Ok(())
    }

    /// As `step`, with the main optimizer. If the part that `apart` names has an optimizer, that one steps those
    /// parameters.
    pub(crate) fn step_main<N: Module>(
        &mut self,
        network: &mut Learnable<N>,
        loss: Tensor<1>,
        apart: Option<(&str, Range<usize>)>,
    ) -> Result<()> {
        let mut gradients = network.backward(&loss);
        self.pass_on_warnings(network);
        let norm = network.change_parameters(|parameters| {
            if let Some((index, range)) = apart.and_then(|(part, range)| Some((self.index_of(part).ok()?, range))) {
                let own = gradients.iter_mut().enumerate().map(|(place, own)| own.take_if(|_| range.contains(&place)));
                let norm = self.apply(index, parameters, &own.collect())?;
                self.pending.add_vitals([loss.clone(), norm], None, self.steps);
            }
            self.apply(0, parameters, &gradients)
        })?;
        self.pending.add_vitals([loss, norm], Some(["loss", "gradNorm"]), self.steps);
        self.warn_of_standstill();
        Ok(())
    }

    pub(crate) fn forget_averages(&mut self) {
        self.groups.iter_mut().for_each(|named| named.optimizer.reset());
    }

    /// The main optimizer, if a graph can take its steps.
    pub(crate) fn main_adam(&mut self) -> Option<&mut Adam> {
        self.groups[0].optimizer.inner_adam()?.downcast_mut()
    }

    /// Logs a step of the main optimizer that a graph has taken, and its `outputs`.
    pub(crate) fn note_replayed_step(&mut self, outputs: impl Iterator<Item = (Purpose, Download)>) {
        self.log_learning_rate(0);
        outputs.for_each(|(purpose, download)| self.pending.add_download(purpose, download));
        self.warn_of_standstill();
    }

    fn pass_on_warnings<N: Module>(&mut self, network: &mut Learnable<N>) {
        network.take_warnings().iter().for_each(|warning| self.pending.metrics.warn(warning));
    }

    /// Warns of each learning rate that will be 0 over the last of these `steps`.
    pub(crate) fn plan(&mut self, steps: Range<u64>) {
        for Named { part, optimizer, .. } in &self.groups {
            let setting = format!("optimizer.{part}{}learning_rate", if part.is_empty() { "" } else { "_" });
            let is_zero_at = |step| optimizer.learning_rate(step) == Some(0.0);
            if let Some(warning) = standstill::warning(&setting, steps.clone(), is_zero_at) {
                self.pending.metrics.warn(&warning);
                self.has_warned_of_standstill |= part.is_empty();
            }
        }
    }

    /// Warns that the learning rate has reached 0, for a training loop that does not say how many steps it plans.
    fn warn_of_standstill(&mut self) {
        let is_zero = |steps| self.groups[0].optimizer.learning_rate(steps) == Some(0.0);
        let stands_still = self.steps > 0 && is_zero(self.steps) && is_zero(self.steps - self.steps.div_ceil(100));
        if stands_still && !std::mem::replace(&mut self.has_warned_of_standstill, true) {
            self.pending.metrics.warn("`optimizer.learning_rate` has reached 0, so further steps teach nothing");
        }
    }

    fn apply(&mut self, index: usize, parameters: &mut [AnyTensor], gradients: &Gradients) -> Result<Tensor<1>> {
        self.log_learning_rate(index);
        self.groups[index].optimizer.step(parameters, gradients, self.steps)
    }

    fn log_learning_rate(&mut self, index: usize) {
        let Named { column, optimizer, .. } = &self.groups[index];
        self.pending.metrics.record(column, optimizer.learning_rate(self.steps).map(|rate| rate as f32));
    }

    pub(crate) fn index_of(&self, part: &str) -> Result<usize> {
        let missing =
            || Error::Invalid(format!("this loss needs an optimizer for `{part}`: add one with `with_optimizer`"));
        self.groups.iter().position(|named| named.part == part).ok_or_else(missing)
    }

    /// Has `network` take whatever weights the optimizers share with others.
    pub(crate) fn pull<N: Module>(&self, network: &mut Learnable<N>) {
        network.change_parameters(|own| self.groups.iter().for_each(|named| named.optimizer.pull(own)));
    }

    /// The metrics, with a list for each of the loss's `names`, even before any update.
    pub(crate) fn metrics(&mut self, names: impl FnOnce() -> Vec<String>) -> &mut Metrics {
        if !std::mem::replace(&mut self.has_all_columns, true) {
            let rates = self.groups.iter().map(|named| named.column.clone());
            names().into_iter().chain(rates).for_each(|name| self.pending.metrics.record(&name, []));
        }
        &mut self.pending.metrics
    }
}

impl Stateful for Optimizers {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.pending.up_to_date()?.metrics.save(state)?;
        self.groups.iter().try_for_each(|named| named.optimizer.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        (self.pending, self.has_all_columns) = (PendingMetrics::new(&[]), false);
        self.pending.metrics.restore(state)?;
        self.groups.iter_mut().try_for_each(|named| named.optimizer.restore(state))
    }
}
