//! Targets on a support of atoms: the projection of categorical DQN (Bellemare et al. 2017), and the histogram of
//! HL-Gauss (Farebrother et al. 2024).

use std::f32::consts::SQRT_2;

use rlburn_models::burn::tensor::IndexingUpdateOp;
use rlburn_models::{Support, Tensor, tensor};

/// Splits the probability of each of the `returns` between the two atoms of `support` around it, by their nearness. A
/// return beyond an end goes to that end. All are `[N, atoms]`.
pub fn categorical_projection(support: Support, returns: Tensor<2>, probabilities: Tensor<2>) -> Tensor<2> {
    let last = (support.atoms - 1) as f32;
    let position = ((returns - support.min) / support.gap()).clamp(0.0, last);
    // A return that lands on an atom keeps all its mass, which rounding both down and up would lose.
    let below = position.clone().floor().clamp_max(last - 1.0);
    let upper_mass = probabilities.clone() * (position - below.clone());
    let lower_mass = probabilities.clone() - upper_mass.clone();
    let below = below.int();
    let projected = probabilities.zeros_like().scatter(1, below.clone(), lower_mass, IndexingUpdateOp::Add);
    projected.scatter(1, below + 1, upper_mass, IndexingUpdateOp::Add)
}

/// The mass that a normal distribution around each of the `returns` `[N, 1]` has within half a gap of each atom, scaled
/// to sum to 1: `[N, atoms]`. `sigma` is its standard deviation, in gaps. A return beyond an end counts as that end.
pub fn gaussian_histogram(support: Support, returns: Tensor<2>, sigma: f32) -> Tensor<2> {
    let atoms = support.atoms;
    let position = ((returns - support.min) / support.gap()).clamp(0.0, (atoms - 1) as f32);
    let edges = Vec::from_iter((0..=atoms).map(|edge| edge as f32 - 0.5));
    let edges = tensor(&edges, [1, atoms + 1], &position.device());
    let cumulative = ((edges - position) / (SQRT_2 * sigma)).erf();
    let mass = (cumulative.clone().narrow(1, 1, atoms) - cumulative.narrow(1, 0, atoms)).clamp_min(0.0);
    mass.clone() / mass.sum_dim(1)
}

#[cfg(test)]
mod tests {
    use rlburn_models::{device, values};

    use super::*;
    use crate::on_paper::{assert_near, row};

    /// Φ(1) = 0.84134 and Φ(3) = 0.99865.
    #[test]
    fn a_histogram_has_the_normal_mass_of_each_bin() {
        let around = |value| gaussian_histogram(Support::new(3, -2.0, 2.0).unwrap(), row(&[value]), 0.5);
        assert_near(around(0.0), &[0.15731, 0.68269, 0.15731].map(|mass| mass / 0.9973));
        assert_near(around(50.0), &[0.00135, 0.15731, 0.68269].map(|mass| mass / 0.84134));
    }

    #[test]
    fn no_mass_is_lost_on_an_atom_or_beyond_the_ends() {
        let cases = [
            ([0.0, 0.5, 1.0], [0.0, 0.35, 0.65]),
            ([0.5, 0.5, 0.5], [0.0, 0.5, 0.5]),
            ([-7.0, -0.75, 9.0], [0.425, 0.075, 0.5]),
        ];
        for device in ["cpu", "ndarray"].into_iter().flat_map(device) {
            for (returns, expected) in cases {
                let [returns, p] = [returns, [0.2, 0.3, 0.5]].map(|row| tensor(&row, [1, 3], &device));
                let found = values(categorical_projection(Support::new(3, -1.0, 1.0).unwrap(), returns, p));
                assert!(
                    found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6),
                    "{found:?}"
                );
            }
        }
    }
}
