//! The projection of categorical DQN (Bellemare et al. 2017).

use rlburn_models::burn::tensor::IndexingUpdateOp;
use rlburn_models::{Support, Tensor};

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

#[cfg(test)]
mod tests {
    use rlburn_models::{device, tensor, values};

    use super::*;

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
