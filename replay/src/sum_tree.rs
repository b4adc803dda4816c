//! Sampling an index in proportion to its mass.

use rlburn_core::{Error, Result, StateReader, StateWriter, Stateful};

/// A binary tree in which each node holds the sum of its two children.
///
/// Node `i` has the children `2i` and `2i + 1`, and the leaves are the second half. A sum is always taken afresh, never
/// adjusted by a difference, so no rounding error builds up.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SumTree {
    leaves: usize,
    /// Empty until a mass is set, so that a tree that is too large can be refused before it takes its memory.
    nodes: Vec<f64>,
}

impl SumTree {
    /// A tree of at least one leaf, all without mass.
    pub(crate) fn new(leaves: usize) -> Self {
        Self { leaves, nodes: Vec::new() }
    }

    /// The memory that it takes once it is used.
    pub(crate) fn bytes(&self) -> u64 {
        (2 * self.leaves * size_of::<f64>()) as u64
    }

    /// The masses, once one has been set.
    pub(crate) fn leaves(&self) -> &[f64] {
        self.nodes.get(self.leaves..).unwrap_or_default()
    }

    pub(crate) fn total(&self) -> f64 {
        self.nodes[1]
    }

    pub(crate) fn get(&self, leaf: usize) -> f64 {
        self.nodes[self.leaves + leaf]
    }

    pub(crate) fn set(&mut self, leaf: usize, mass: f64) {
        self.nodes.resize(2 * self.leaves, 0.0);
        let mut node = self.leaves + leaf;
        self.nodes[node] = mass;
        while node > 1 {
            node /= 2;
            self.nodes[node] = self.nodes[2 * node] + self.nodes[2 * node + 1];
        }
    }

    /// The leaf that lies at `fraction` (from 0 to 1) of the total. While any leaf has mass, this one has.
    pub(crate) fn find(&self, fraction: f64) -> usize {
        let mut node = 1;
        let mut mass = fraction * self.total();
        while node < self.leaves {
            let (left, right) = (self.nodes[2 * node], self.nodes[2 * node + 1]);
            (node, mass) = if mass < left || right == 0.0 { (2 * node, mass) } else { (2 * node + 1, mass - left) };
        }
        node - self.leaves
    }
}

impl Stateful for SumTree {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.list(self.leaves())
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        let leaves = self.leaves;
        let saved = state.list::<f64>()?;
        if ![0, leaves].contains(&saved.len()) {
            return Err(Error::State(format!("expected {leaves} priorities, but found {}", saved.len())));
        }
        self.nodes = [&saved[..]; 2].concat();
        (1..saved.len()).rev().for_each(|node| self.nodes[node] = self.nodes[2 * node] + self.nodes[2 * node + 1]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rlburn_core::Seed;

    use super::*;

    /// Masses are whole numbers, so a sweep through the middles of the total's units hits each leaf that many times.
    #[test]
    fn any_tree_gives_each_leaf_its_share() {
        for seed in 0..200 {
            let mut rng = Seed::new(seed).rng();
            let mut list = vec![0; rng.random_range(1..40)];
            let mut tree = SumTree::new(list.len());
            for _ in 0..60 {
                let leaf = rng.random_range(0..list.len());
                list[leaf] = rng.random_range(0..4);
                tree.set(leaf, f64::from(list[leaf]));
                let (total, mut hits) = (list.iter().sum::<u32>(), vec![0; list.len()]);
                (0..total).for_each(|unit| hits[tree.find((f64::from(unit) + 0.5) / f64::from(total))] += 1);
                assert_eq!((hits, tree.total()), (list.clone(), f64::from(total)));
            }
        }
    }

    /// Adding differences would leave dust in the empty half.
    #[test]
    fn after_a_million_updates_no_sample_finds_an_empty_leaf() {
        let (mut tree, mut rng) = (SumTree::new(1000), Seed::new(0).rng());
        for _ in 0..1_000_000 {
            tree.set(rng.random_range(0..1000), 10f64.powf(rng.random_range(-6.0..6.0)));
        }
        (0..250).chain(750..1000).for_each(|leaf| tree.set(leaf, 0.0));
        let fractions = (0..10_000).map(|_| rng.random()).chain([0.0, 1.0]);
        assert!(fractions.map(|fraction| tree.find(fraction)).all(|leaf| (250..750).contains(&leaf)));
        (250..750).for_each(|leaf| tree.set(leaf, 0.0));
        assert_eq!(tree.total(), 0.0);
    }
}
