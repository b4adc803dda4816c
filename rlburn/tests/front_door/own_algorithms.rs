//! Registered losses: what they are told, what replay keeps for them, and agents of their own.

use std::sync::{Arc, Mutex};

use rlburn::ConfiguredNetworks;
use rlburn::agents::{AgentInput, AgentOutput, NetworkList, Networks, OffPolicyNetworks};
use rlburn::core::settings::{Table, to_table};
use rlburn::core::{Column, Dtype};
use rlburn::models::{FeedForward, PlainModel, Role, soft_update, values};
use rlburn::prelude::*;

use crate::tasks;
use crate::trials::{Runs, assert_refused, experiment, resumes_exactly, score};

/// Q-learning that notes each update's number, step and first random number.
#[derive(Clone, Default)]
struct Noting(Arc<Mutex<Vec<(u64, u64, u32)>>>);

impl Loss<DqnAgent<QModel>> for Noting {
    fn losses(&self, agent: &mut DqnAgent<QModel>, batch: &Minibatch) -> Losses {
        let update = agent.current_update();
        self.0.lock().unwrap().push((update.number, update.steps, update.rng("noise").random()));
        squared(batch.reward.clone() - batch.of_action(agent.forward(&batch.observation).q))
    }
}

#[test]
fn a_loss_is_told_the_update_the_clock_and_a_stream_that_a_resumed_run_repeats() {
    let noting = Noting::default();
    let shared = noting.clone();
    let registry = tasks::registry().with_off_policy("noting", move |_: &()| Ok(shared.clone()));
    assert!(resumes_exactly(&experiment("fork", "noting", "").with_registry(&registry)));

    let told = noting.0.lock().unwrap();
    let (whole, halves) = told.split_at(told.len() / 2);
    assert_eq!(whole, halves);
    // An update is due every 32 / 4 steps, after a warm-up of 200.
    assert!(whole.iter().zip(0..).all(|(&(number, steps, _), index)| (number, steps) == (index, 208 + 8 * index)));
    assert!(whole.len() == 103 && whole.windows(2).all(|pair| pair[0].2 != pair[1].2));
}

settings! {
    struct TableConfig {
        /// What is added to each recorded observation.
        offset: f32 = 0.0,
    }
}

/// A Q-network and its target. It records its observation's index.
#[derive(Clone)]
struct Recorder {
    online: Learnable<PlainModel>,
    target: PlainModel,
    config: TableConfig,
}

impl Networks for Recorder {
    const KIND: &'static str = "recorder";
    type Memory = ();

    fn settings(&self) -> Table {
        to_table(&self.config)
    }

    fn parts(&mut self) -> NetworkList<'_> {
        NetworkList::default().acting("q", self.online.network_mut()).learning(&mut self.target)
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::new("place", Dtype::F32, &[1])]
    }

    fn act(&self, input: AgentInput<'_, ()>) -> AgentOutput {
        let action = input.observation.mask(self.online.forward(&input.observation, None)).argmax(1).float();
        let [action, place] = input.read([action, place_of(&input.observation) + self.config.offset]);
        AgentOutput::new(action, [place])
    }
}

fn place_of(observation: &Observation) -> Tensor<2> {
    observation.vectors().argmax(1).float()
}

impl OffPolicyNetworks for Recorder {
    type Critic = PlainModel;

    fn critic_mut(&mut self) -> &mut Learnable<PlainModel> {
        &mut self.online
    }

    fn update_target(&mut self, tau: f64) {
        soft_update(&mut self.target, &self.online, tau);
    }
}

impl ConfiguredNetworks for Recorder {
    type Config = TableConfig;

    fn init(
        config: &TableConfig,
        model: &dyn Fn(Role, Seed) -> Result<PlainModel>,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<Self> {
        let network = model(Role::valuing(Observation::width(&spec.action)), seed)?;
        Ok(Self { target: network.clone(), online: Learnable::new(network), config: config.clone() })
    }
}

/// Q-learning that checks the recorded column against the observations beside it.
struct Checking(&'static str);

impl Loss<NetworkAgent<Recorder>> for Checking {
    fn losses(&self, agent: &mut NetworkAgent<Recorder>, batch: &Minibatch) -> Losses {
        let next = &batch.next_observation;
        assert_eq!(values(batch.column("place").unwrap() - 5.0), values(place_of(&batch.observation)));
        assert_eq!(values(batch.next_column("place").unwrap() - 5.0), values(place_of(next)));

        let networks = agent.networks_mut();
        let next_value = equations::greedy_value(next.mask(networks.target.forward(next, None)));
        squared(batch.target(next_value) - batch.of_action(networks.online.tracked().forward(&batch.observation, None)))
    }

    fn columns(&self) -> Vec<&'static str> {
        vec![self.0]
    }
}

#[test]
fn an_agent_of_ones_own_is_trained_resumed_and_loaded_with_the_columns_that_its_loss_reads() {
    let with_column = |name| {
        let registry = tasks::registry().with_off_policy("checking", move |_: &()| Ok(Checking(name)));
        experiment("fork", "checking", "agent.offset = 5").with_registry(&registry)
    };
    assert_eq!(score(&with_column("place")), 1.0);
    assert!(resumes_exactly(&with_column("place")));

    let runs = Runs::new();
    assert_refused(with_column("plaice").train(runs.path("run")), "the nearest is `place`");
    let stray_rate = with_column("place").set("optimizer.actor_learning_rate", 0.1).unwrap();
    assert_refused(stray_rate.train(runs.path("run")), "a parameter group that this algorithm has not");
}
