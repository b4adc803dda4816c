//! The loss of Averaged-DQN (Anschel et al. 2017).

use rlburn_agents::{AveragedQ, NetworkAgent};
use rlburn_core::settings;
use rlburn_core::settings::{Table, to_table};
use rlburn_models::FeedForward;

use crate::equations::bootstrap_value;
use crate::{Loss, Losses, Minibatch, squared};

settings! {
    /// `(R + discount · max Q_A(s′, ·) − Q(s, a))²`, where `Q_A` is the mean of the snapshots. That is the maximum of
    /// the mean: the mean of the maxima would keep DQN's bias.
    pub struct AveragedDqn {
        /// Whether the online network picks the next action, which the snapshots then value.
        double: bool = false,
    }
}

impl<N: FeedForward> Loss<NetworkAgent<AveragedQ<N>>> for AveragedDqn {
    fn losses(&self, agent: &mut NetworkAgent<AveragedQ<N>>, batch: &Minibatch) -> Losses {
        let networks = agent.networks_mut();
        let next = &batch.next_observation;
        let next_online_q = self.double.then(|| next.mask(networks.online.forward(next, None)));
        let next_value = bootstrap_value(networks.average(next), next_online_q);
        let q = batch.of_action(networks.online.tracked().forward(&batch.observation, None));
        squared(batch.target(next_value) - q.clone()).with_metric("q", q)
    }

    fn figures(&self) -> Vec<String> {
        vec!["q".into()]
    }

    fn settings(&self) -> Table {
        to_table(self)
    }
}
