//! The graph in a checkpoint.

use rlburn_core::{Result, StateReader, StateWriter, Stateful};
use serde::{Deserialize, Serialize};

use super::{EdgeV1, Graph, NodeV1, Slot};
use crate::restoring::{MAX_COUNT, require};

/// What precedes the edges and the nodes.
#[derive(Serialize, Deserialize)]
struct GraphV1 {
    free_nodes: Vec<Slot>,
    free_edges: Vec<Slot>,
    oldest: Slot,
    last_serial: u64,
    backed_up_pairs: u64,
}

impl Stateful for Graph {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&GraphV1 {
            free_nodes: self.free_nodes.clone(),
            free_edges: self.free_edges.clone(),
            oldest: self.oldest,
            last_serial: self.last_serial,
            backed_up_pairs: self.backed_up_pairs,
        })?;
        state.list(&self.edges)?;
        state.value(&self.nodes.len())?;
        self.nodes.iter().try_for_each(|node| state.value(node))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        let GraphV1 { free_nodes, free_edges, oldest, last_serial, backed_up_pairs } = state.value()?;
        let edges = state.list()?;
        let nodes: Vec<NodeV1> = (0..state.value::<usize>()?).map(|_| state.value()).collect::<Result<_>>()?;
        let by_hash = (0..).zip(&nodes).filter(|(_, node)| node.is_held()).map(|(slot, node)| (node.hash, slot));
        let by_hash = by_hash.collect();
        *self = Self { nodes, edges, free_nodes, free_edges, by_hash, oldest, last_serial, backed_up_pairs, ..*self };
        require(self.has_sound_slots() && self.has_sound_order() && self.has_sound_edges(), "states and moves")
    }
}

impl NodeV1 {
    fn is_held(&self) -> bool {
        !self.observation.is_empty()
    }
}

impl Graph {
    /// Whether each observation has a length that `fits`, and each action is one of `actions`.
    pub(in crate::graph) fn is_for(&self, fits: impl Fn(usize) -> bool, actions: usize) -> bool {
        self.nodes.iter().all(|node| !node.is_held() || fits(node.observation.len()))
            && self.edges.iter().all(|edge| (edge.action as usize) < actions)
    }

    fn held(&self, slot: Slot) -> Option<&NodeV1> {
        self.nodes.get(slot as usize).filter(|node| node.is_held())
    }

    /// Whether the free lists name each unused slot once, and the counts are right.
    fn has_sound_slots(&self) -> bool {
        fn lists_the_unused<T>(free: &[Slot], slots: &[T], is_used: impl Fn(&T) -> bool) -> bool {
            let mut free = free.to_vec();
            free.sort_unstable();
            (0..).zip(slots).filter(|(_, own)| !is_used(own)).map(|(slot, _)| slot).eq(free)
        }
        let pairs = self.nodes.iter().map(|node| u64::from(node.backed_up_actions));
        lists_the_unused(&self.free_nodes, &self.nodes, NodeV1::is_held)
            && lists_the_unused(&self.free_edges, &self.edges, |edge| edge.serial > 0)
            && self.len() + self.free_nodes.len() == self.nodes.len()
            && pairs.sum::<u64>() == self.backed_up_pairs
            && self.last_serial < MAX_COUNT
    }

    /// Whether the order of use is one ring through all nodes.
    fn has_sound_order(&self) -> bool {
        let mut slot = self.oldest;
        for visited in 1..=self.len() {
            let Some(newer) = self.held(slot).map(|node| node.newer) else { return false };
            let is_linked_back = self.held(newer).is_some_and(|node| node.older == slot);
            if !is_linked_back || (newer == self.oldest) != (visited == self.len()) {
                return false;
            }
            slot = newer;
        }
        true
    }

    /// Whether each edge is listed by its two ends, and nothing else is.
    fn has_sound_edges(&self) -> bool {
        let used = || (0..).zip(&self.edges).filter(|(_, edge)| edge.serial > 0);
        let is_listed = |(slot, edge): (Slot, &EdgeV1)| {
            let is_at_its_place = |node: &NodeV1| node.in_edges.get(edge.place as usize) == Some(&slot);
            self.held(edge.source).is_some_and(|node| node.out_edges.contains(&slot))
                && edge.target.is_none_or(|target| self.held(target).is_some_and(is_at_its_place))
        };
        let listed = |of: fn(&NodeV1) -> usize| self.nodes.iter().map(of).sum::<usize>();
        used().all(is_listed)
            && listed(|node| node.out_edges.len()) == used().count()
            && listed(|node| node.in_edges.len()) == used().filter(|(_, edge)| edge.target.is_some()).count()
    }
}
