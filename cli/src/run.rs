//! A runner and an agent, whatever the type of the agent.

use rlburn_agents::{Agent, Mode, Weights};
use rlburn_core::{EnvSpec, Policy, Result, Samples, Stateful};
use rlburn_models::WeightsFile;
use rlburn_runners::{Console, MemoryEstimate, Outcome, Progress, RunFolder, Runner, Stop};

/// What the commands do with a [`Runner`].
pub(crate) trait Run: Stateful {
    fn spec(&self) -> &EnvSpec;
    fn progress(&self) -> Progress;
    fn samples(&self) -> &Samples;
    fn weights(&self) -> Weights;
    fn memory(&self) -> MemoryEstimate;
    fn advance(&mut self) -> Result<()>;
    /// Reports to the console too.
    fn train(self: Box<Self>, folder: RunFolder, stop: &Stop) -> Result<Outcome>;
}

impl<A: Agent> Run for Runner<A> {
    fn spec(&self) -> &EnvSpec {
        self.agent().spec()
    }

    fn progress(&self) -> Progress {
        self.progress()
    }

    fn samples(&self) -> &Samples {
        self.samples()
    }

    fn weights(&self) -> Weights {
        self.agent().weights()
    }

    fn memory(&self) -> MemoryEstimate {
        self.memory()
    }

    fn advance(&mut self) -> Result<()> {
        self.advance()
    }

    fn train(self: Box<Self>, folder: RunFolder, stop: &Stop) -> Result<Outcome> {
        Runner::train(&mut self.with_folder(folder).with_stop(stop).with_logger(Console::new()))
    }
}

/// `agent`, with the weights of `file`, as it is when it is scored.
pub(crate) fn player(mut agent: impl Agent, file: &WeightsFile) -> Result<Box<dyn Policy>> {
    agent.load_all(file)?;
    agent.set_mode(Mode::Eval);
    Ok(Box::new(agent))
}
