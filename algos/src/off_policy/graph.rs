//! An update as one launch of a CUDA graph.
//!
//! A graph repeats launches, and none of the code that made them. So what differs from update to update must be in
//! memory that it reads: the minibatch, the weights, and Adam's step size. What the host keeps, such as counts and
//! logs, is brought up to date here.

use rlburn_agents::OffPolicyAgent;
use rlburn_core::{Error, Result, StateWriter};
use rlburn_kernels::{AdamStep, Download, Graph, Repetition, is_gpu, weighted_mean};
use rlburn_models::{AnyTensor, Network};

use super::logged_tensors;
use crate::loss::graph_refusal;
use crate::pending_metrics::Purpose;
use crate::{Adam, Loss, Optimizers, Sampled};

/// The first few updates are never replayed. After this many in a row, something keeps the graph from being used.
const MAX_EAGER_UPDATES: u64 = 100;

const NOT_REPLAYED: &str = "`algo.cuda_graph` has no effect, since the minibatches or the weights do not stay in one \
    place: something else holds on to them";

#[derive(Default)]
pub(super) struct UpdateGraph {
    graph: Graph,
    /// What each output between the gradient's norm and the priorities is for.
    purposes: Vec<Purpose>,
    /// What the network's passes depend on beside its tensors, such as its centre. A graph has them built in.
    constants: Vec<u8>,
    eager_updates: u64,
}

impl UpdateGraph {
    pub(super) fn new(optimizers: &mut Optimizers) -> Result<Self> {
        main_adam(optimizers).map(|_| Self::default())
    }

    /// Takes the main optimizer's step and gives the priorities, unless that must be done without a graph.
    pub(super) fn step<A: OffPolicyAgent, B, L: Loss<A, B>>(
        &mut self,
        loss: &L,
        agent: &mut A,
        sampled: &Sampled<B>,
        optimizers: &mut Optimizers,
    ) -> Result<Option<Download>> {
        if !is_gpu(agent.device()) {
            return Ok(None);
        }
        loss.check_graph(agent)?;
        let mut constants = Vec::new();
        agent.online_mut().save_constants(&mut StateWriter::new(&mut constants))?;
        if constants != self.constants {
            *self = Self { constants, ..Self::default() };
        }
        let steps = optimizers.steps;
        let adam = main_adam(optimizers)?;
        match self.plan(loss, agent, sampled, adam) {
            Repetition::Replay => {}
            Repetition::Capture => self.capture(loss, agent, sampled, adam)?,
            Repetition::Eager => {
                self.eager_updates += 1;
                if self.eager_updates == MAX_EAGER_UPDATES {
                    optimizers.pending.metrics.warn(NOT_REPLAYED);
                }
                return Ok(None);
            }
        }
        self.eager_updates = 0;
        let mut outputs = self.graph.replay(&adam.next_step(steps).arguments());
        adam.count_step();
        let priorities = outputs.pop();
        let vitals = Purpose::vitals(Some(["loss", "gradNorm"]), steps);
        optimizers.note_replayed_step(vitals.into_iter().chain(self.purposes.iter().copied()).zip(outputs));
        Ok(priorities)
    }

    fn plan<A: OffPolicyAgent, B>(
        &mut self,
        loss: &impl Loss<A, B>,
        agent: &mut A,
        sampled: &Sampled<B>,
        adam: &Adam,
    ) -> Repetition {
        let mut read = loss.graph_inputs(agent, &sampled.minibatch);
        read.extend(sampled.importance_weights().cloned().map(AnyTensor::new));
        agent.online_mut().change_parameters(|parameters| {
            self.graph.plan(&Vec::from_iter(parameters.iter().chain(adam.moments())), &read)
        })
    }

    fn capture<A: OffPolicyAgent, B>(
        &mut self,
        loss: &impl Loss<A, B>,
        agent: &mut A,
        sampled: &Sampled<B>,
        adam: &mut Adam,
    ) -> Result<()> {
        let device = agent.device().clone();
        let mut outcome = Ok(());
        let captured = self.graph.capture(&device, &AdamStep::IDLE, |arguments| {
            let losses = loss.losses(agent, &sampled.minibatch);
            let mean = weighted_mean(losses.losses.clone(), sampled.importance_weights());
            let gradients = agent.online_mut().backward(&mean);
            let step = adam.next_step(0).with_arguments_in(arguments.clone());
            let norm = agent.online_mut().change_parameters(|parameters| adam.descend(parameters, &gradients, step));
            let norm = norm.map_err(|error| outcome = Err(error));

            let priorities = AnyTensor::new(losses.priorities.clone());
            let (purposes, logged): (_, Vec<_>) = logged_tensors(losses).unzip();
            self.purposes = purposes;
            let vitals = [mean].into_iter().chain(norm).map(AnyTensor::new);
            vitals.chain(logged.into_iter().map(AnyTensor::new)).chain([priorities]).collect()
        });
        outcome?;
        let failure = |cause: &str| Error::Failed(format!("{cause}: train with `algo.cuda_graph = false`"));
        captured.map_err(|cause| failure(&cause.to_string()))?;
        match self.plan(loss, agent, sampled, adam) {
            Repetition::Replay => Ok(()),
            _ => Err(failure("the update does not change its weights in place")),
        }
    }
}

fn main_adam(optimizers: &mut Optimizers) -> Result<&mut Adam> {
    optimizers.main_adam().ok_or_else(|| graph_refusal("several ranks, or another optimizer than Adam or AdamW"))
}
