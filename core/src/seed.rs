//! One seed, many named random streams.

use rand::SeedableRng;

/// A random stream. It can be saved, and its numbers are the same on every platform.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// A place in the tree of random streams that grows from a run's seed.
///
/// Each part derives its streams by name, so all parts can be given the same seed, and adding a part changes no other
/// part's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Seed(u64);

impl Seed {
    /// The root of a tree.
    pub fn new(seed: u64) -> Self {
        Self(scramble(seed))
    }

    /// The branch with this name.
    #[must_use]
    pub fn derive(self, name: &str) -> Self {
        name.bytes().fold(self.nth(name.len()), |seed, byte| seed.nth(byte.into()))
    }

    /// The branch with this number, such as an environment's.
    #[must_use]
    pub fn nth(self, index: usize) -> Self {
        Self(scramble(self.0 ^ scramble(!(index as u64))))
    }

    /// The stream at this place.
    pub fn rng(self) -> Rng {
        Rng::seed_from_u64(self.0)
    }
}

/// One step of SplitMix64: a bijection that sends neighbouring numbers far apart.
fn scramble(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// With `seed + index`, environment 1 of seed 0 would replay environment 0 of seed 1.
    #[test]
    fn no_two_places_share_a_stream() {
        let mut seen = HashSet::new();
        for root in 0..50 {
            for name in ["env", "eval", "agent", ""] {
                for index in 0..50 {
                    assert!(seen.insert(Seed::new(root).derive(name).nth(index).0));
                }
            }
        }
    }
}
