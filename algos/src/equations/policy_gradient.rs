//! The objective of PPO (Schulman et al. 2017).

use rlburn_models::Tensor;

/// `min(ρ A, clip(ρ, 1 − clip, 1 + clip) A)`, where the `ratio` ρ is `π / π_old`. It is to be maximised. All are
/// `[N, 1]`.
pub fn clipped_surrogate(ratio: Tensor<2>, advantage: Tensor<2>, clip: f32) -> Tensor<2> {
    let unclipped = ratio.clone().without_autodiff();
    let clipped_gain = unclipped.clone().clamp(1.0 - clip, 1.0 + clip) * advantage.clone();
    let is_clipped = clipped_gain.clone().lower(unclipped * advantage.clone());
    (ratio * advantage).mask_where(is_clipped, clipped_gain)
}

/// `V_old + clip(V − V_old, −clip, clip)`, which stands for V in the value's loss. All are `[N, 1]`.
pub(crate) fn clipped_value(value: Tensor<2>, old_value: Tensor<2>, clip: f32) -> Tensor<2> {
    (value - old_value.clone()).clamp(-clip, clip) + old_value
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::on_paper::{assert_near, gradient, row};

    /// Clipping whatever the advantage's sign would stop the second and third from being put right.
    #[test]
    fn a_ratio_is_clipped_only_where_it_has_already_gained() {
        let (ratios, advantages) = ([1.5, 1.5, 0.5, 0.5, 1.0], [2.0, -2.0, 2.0, -2.0, 2.0]);
        assert_near(clipped_surrogate(row(&ratios), row(&advantages), 0.2), &[2.4, -3.0, 1.0, -1.6, 2.0]);
        assert_near(
            gradient(&ratios, |ratio| clipped_surrogate(ratio, row(&advantages), 0.2)),
            &[0.0, -2.0, 2.0, 0.0, 2.0],
        );
    }
}
