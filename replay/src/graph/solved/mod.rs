//! The counted MDP: states, the moves that were seen between them, and each state's value under those moves alone.

mod stored;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// A slot of `nodes` or of `edges`.
pub(super) type Slot = u32;

/// There may be this many edges for each node of the capacity. Past that, nodes are evicted too.
pub(super) const EDGES_PER_NODE: usize = 4;

#[derive(Default, Serialize, Deserialize)]
struct NodeV1 {
    hash: u128,
    observation: Box<[u8]>,
    /// V̂
    value: f64,
    has_changed: bool,
    /// The actions that its last backup covered.
    backed_up_actions: u32,
    out_edges: Vec<Slot>,
    in_edges: Vec<Slot>,
    /// Its neighbours in the order of use, which is a ring.
    older: Slot,
    newer: Slot,
}

/// All steps from one state, by one action, to one state or to a termination. A backup needs only their mean reward.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct EdgeV1 {
    pub(super) source: Slot,
    pub(super) action: u32,
    pub(super) target: Option<Slot>,
    visits: u64,
    reward_sum: f64,
    /// Its index among the target's `in_edges`.
    place: u32,
    /// No two edges ever have the same, and a free slot has 0.
    serial: u64,
}

/// An edge, which may since have been evicted.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct EdgeIdV1 {
    slot: Slot,
    serial: u64,
}

#[derive(Default)]
pub(super) struct Graph {
    capacity: usize,
    nodes: Vec<NodeV1>,
    edges: Vec<EdgeV1>,
    free_nodes: Vec<Slot>,
    free_edges: Vec<Slot>,
    by_hash: HashMap<u128, Slot>,
    /// The least recently used node. The one that is `older` than it is the most recently used.
    oldest: Slot,
    last_serial: u64,
    backed_up_pairs: u64,
}

/// Takes a free slot, or adds one.
fn claim<T: Default>(slots: &mut Vec<T>, free: &mut Vec<Slot>) -> Slot {
    free.pop().unwrap_or_else(|| {
        slots.push(T::default());
        slots.len() as Slot - 1
    })
}

impl Graph {
    /// The capacity must be at least 2 nodes.
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.by_hash.len()
    }

    pub(super) fn edge_count(&self) -> usize {
        self.edges.len() - self.free_edges.len()
    }

    /// The pairs of a state and an action that have been backed up.
    pub(super) fn backed_up_pairs(&self) -> u64 {
        self.backed_up_pairs
    }

    /// The bytes of a node, without its observation.
    pub(super) const fn bytes_per_node() -> usize {
        size_of::<NodeV1>() + 2 * size_of::<(u128, Slot)>() + 2 * (size_of::<EdgeV1>() + 16)
    }

    pub(super) fn find(&self, hash: u128) -> Option<Slot> {
        self.by_hash.get(&hash).copied()
    }

    pub(super) fn observation(&self, node: Slot) -> &[u8] {
        &self.nodes[node as usize].observation
    }

    pub(super) fn edge(&self, id: EdgeIdV1) -> Option<&EdgeV1> {
        self.edges.get(id.slot as usize).filter(|edge| edge.serial == id.serial && id.serial > 0)
    }

    /// The slots that have ever held a node. Nearly all do, and backing up one that does not changes nothing.
    pub(super) fn slots(&self) -> Slot {
        self.nodes.len() as Slot
    }

    /// The node of this hash, made if need be, which becomes the most recently used.
    pub(super) fn visit(&mut self, hash: u128, observation: impl FnOnce() -> Box<[u8]>) -> Slot {
        let slot = if let Some(slot) = self.find(hash) {
            self.unlink(slot);
            slot
        } else {
            let slot = claim(&mut self.nodes, &mut self.free_nodes);
            self.nodes[slot as usize] = NodeV1 { hash, observation: observation(), ..NodeV1::default() };
            self.by_hash.insert(hash, slot);
            slot
        };
        if self.len() == 1 {
            (self.oldest, self.nodes[slot as usize].older) = (slot, slot);
        }
        let oldest = self.oldest;
        let newest = self.nodes[self.oldest as usize].older;
        (self.nodes[slot as usize].older, self.nodes[slot as usize].newer) = (newest, oldest);
        (self.nodes[newest as usize].newer, self.nodes[oldest as usize].older) = (slot, slot);
        slot
    }

    fn unlink(&mut self, slot: Slot) {
        let NodeV1 { older, newer, .. } = self.nodes[slot as usize];
        (self.nodes[older as usize].newer, self.nodes[newer as usize].older) = (newer, older);
        if self.oldest == slot {
            self.oldest = newer;
        }
    }

    /// Counts a step between the nodes that were just visited, and evicts others if there are then too many.
    pub(super) fn count(&mut self, source: Slot, action: u32, target: Option<Slot>, reward: f32) -> EdgeIdV1 {
        let is_same =
            |slot: &Slot| (self.edges[*slot as usize].action, self.edges[*slot as usize].target) == (action, target);
        let slot = self.nodes[source as usize].out_edges.iter().copied().find(is_same);
        let slot = slot.unwrap_or_else(|| self.connect(source, action, target));
        let edge = &mut self.edges[slot as usize];
        (edge.visits, edge.reward_sum) = (edge.visits + 1, edge.reward_sum + f64::from(reward));
        let id = EdgeIdV1 { slot, serial: edge.serial };
        while self.len() > self.capacity || self.len() > 2 && self.edge_count() > EDGES_PER_NODE * self.capacity {
            self.evict(self.oldest);
        }
        id
    }

    fn connect(&mut self, source: Slot, action: u32, target: Option<Slot>) -> Slot {
        let slot = claim(&mut self.edges, &mut self.free_edges);
        self.nodes[source as usize].out_edges.push(slot);
        let place = target.map_or(0, |target| {
            let in_edges = &mut self.nodes[target as usize].in_edges;
            in_edges.push(slot);
            in_edges.len() as u32 - 1
        });
        self.last_serial += 1;
        self.edges[slot as usize] =
            EdgeV1 { source, action, target, visits: 0, reward_sum: 0.0, place, serial: self.last_serial };
        slot
    }

    fn disconnect(&mut self, slot: Slot) {
        let EdgeV1 { source, target, place, .. } = std::mem::take(&mut self.edges[slot as usize]);
        self.nodes[source as usize].out_edges.retain(|&other| other != slot);
        if let Some(target) = target {
            let in_edges = &mut self.nodes[target as usize].in_edges;
            in_edges.swap_remove(place as usize);
            in_edges.get(place as usize).into_iter().for_each(|&moved| self.edges[moved as usize].place = place);
        }
        self.free_edges.push(slot);
    }

    fn evict(&mut self, slot: Slot) {
        let last_edge = |node: &NodeV1| node.out_edges.last().or(node.in_edges.last()).copied();
        while let Some(edge) = last_edge(&self.nodes[slot as usize]) {
            self.disconnect(edge);
        }
        self.unlink(slot);
        let node = std::mem::take(&mut self.nodes[slot as usize]);
        self.backed_up_pairs -= u64::from(node.backed_up_actions);
        self.by_hash.remove(&node.hash);
        self.free_nodes.push(slot);
    }

    /// Sets `V̂ = max Q̂`, where `Q̂(a)` is the mean of `r + γ V̂(s′)` over the visits of that action, and says whether
    /// V̂ has ever changed. `totals` gets each action's sum and visits. A node that has no edge out is left as it is.
    pub(super) fn back_up(&mut self, slot: Slot, discount: f64, totals: &mut [(f64, f64)]) -> bool {
        totals.fill((0.0, 0.0));
        for edge in self.nodes[slot as usize].out_edges.iter().map(|&edge| &self.edges[edge as usize]) {
            let visits = edge.visits as f64;
            let next_value = edge.target.map_or(0.0, |target| self.nodes[target as usize].value);
            let total = &mut totals[edge.action as usize];
            *total = (total.0 + edge.reward_sum + visits * discount * next_value, total.1 + visits);
        }
        let seen = totals.iter().filter(|(_, visits)| *visits > 0.0).map(|(sum, visits)| sum / visits);
        let node = &mut self.nodes[slot as usize];
        let actions = seen.clone().count() as u32;
        if let Some(value) = seen.reduce(f64::max) {
            (node.has_changed, node.value) = (node.has_changed || value != node.value, value);
        }
        self.backed_up_pairs = self.backed_up_pairs + u64::from(actions) - u64::from(node.backed_up_actions);
        node.backed_up_actions = actions;
        node.has_changed
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rlburn_core::Seed;

    use super::*;

    /// The plain model is a list of states in their order of use, and a list of steps between those that are held.
    #[test]
    fn eviction_takes_the_least_recently_used_and_leaves_nothing_dangling() {
        let mut rng = Seed::new(0).rng();
        for _ in 0..60 {
            let (capacity, states) = (rng.random_range(2..12), rng.random_range(1..30u128));
            let (mut graph, mut used, mut steps) = (Graph::new(capacity), Vec::new(), Vec::new());
            for _ in 0..400 {
                let (from, action) = (rng.random_range(0..states), rng.random_range(0..3));
                let to = rng.random_bool(0.9).then(|| rng.random_range(0..states));
                let mut visit = |state: u128| {
                    used.retain(|&other| other != state);
                    used.push(state);
                    graph.visit(state, || [state as u8].into())
                };
                let (source, target) = (visit(from), to.map(visit));
                steps.push((graph.count(source, action, target, 0.0), (from, action, to)));
                graph.back_up(rng.random_range(0..graph.slots()), 0.5, &mut [(0.0, 0.0); 3]);

                let is_within_limits = graph.edge_count() <= (EDGES_PER_NODE * capacity).max(18);
                assert!(graph.len() <= capacity && is_within_limits && graph.slots() as usize <= capacity + 2);
                used.drain(..used.len() - graph.len());
                assert!(
                    used.iter()
                        .all(|&state| graph.find(state).is_some_and(|node| graph.observation(node) == [state as u8]))
                );
                let is_held = |(from, _, to): (u128, u32, Option<u128>)| {
                    used.contains(&from) && to.is_none_or(|to| used.contains(&to))
                };
                assert!(steps.iter().all(|&(id, step)| graph.edge(id).is_some() == is_held(step)));
                steps.retain(|&(_, step)| is_held(step));
                for &(id, step) in &steps {
                    let edge = graph.edge(id).unwrap();
                    assert_eq!(
                        (Some(edge.source), edge.action, edge.target),
                        (graph.find(step.0), step.1, step.2.and_then(|to| graph.find(to)))
                    );
                    assert_eq!(edge.visits, steps.iter().filter(|(_, other)| *other == step).count() as u64);
                    assert!(
                        edge.target
                            .is_none_or(|target| graph.nodes[target as usize].in_edges[edge.place as usize] == id.slot)
                    );
                }
                let total = |of: fn(&NodeV1) -> usize| graph.nodes.iter().map(of).sum::<usize>();
                assert_eq!(total(|node| node.out_edges.len()), graph.edge_count());
                assert_eq!(
                    total(|node| node.in_edges.len()),
                    graph.edges.iter().filter(|edge| edge.target.is_some()).count()
                );
                assert_eq!(total(|node| node.backed_up_actions as usize) as u64, graph.backed_up_pairs);
            }
        }
    }
}
