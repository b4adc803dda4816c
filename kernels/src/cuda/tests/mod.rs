//! Each CUDA kernel against the CPU's, or against numbers that were worked out on paper.
//!
//! They need a driver and NVRTC, so they are ignored. `scripts/check-cuda kernels` runs them on its stand-in.

#[allow(unsafe_code)]
mod card;
mod layers;
mod losses;
mod updates;

use card::Card;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::probe;

/// Numbers from −1 to 1.
struct Noise(SmallRng);

impl Noise {
    fn new() -> Self {
        Self(SmallRng::seed_from_u64(0))
    }

    fn take(&mut self, len: usize) -> Vec<f32> {
        (0..len).map(|_| self.0.random_range(-1.0..1.0)).collect()
    }
}

/// Each value must be right to 10⁻⁵ of the largest.
#[track_caller]
fn assert_near(found: &[f32], expected: &[f32], what: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "{what:?}");
    let tolerance = 1e-5 * expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    assert!(tolerance > 0.0, "{what:?}: nothing is expected");
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "{what:?}: value {index} is {found}, not {expected}");
    }
}

#[test]
#[ignore = "needs CUDA"]
fn the_probe_gives_its_answer() {
    let card = Card::open();
    assert_eq!(card.read(&probe::launch(&card)), [probe::ANSWER]);
}
