//! Squeezing values, so that rewards need no clipping (Pohlen et al. 2018).

use rlburn_models::Tensor;

/// `h(x) = sign(x)(√(|x| + 1) − 1) + ε·x`
pub fn rescale_value(x: Tensor<2>, epsilon: f32) -> Tensor<2> {
    x.clone().sign() * ((x.clone().abs() + 1.0).sqrt() - 1.0) + x * epsilon
}

/// `h⁻¹(z) = sign(z)(u² − 1)`, with `u = 2a / (√(1 + 4εa) + 1)` and `a = |z| + 1 + ε`: the inverse of
/// [`rescale_value`].
///
/// The usual form of `u`, `(√(1 + 4εa) − 1) / 2ε`, loses three digits to cancellation.
pub fn unrescale_value(z: Tensor<2>, epsilon: f32) -> Tensor<2> {
    let a = z.clone().abs() + (1.0 + epsilon);
    let u = a.clone() * 2.0 / ((a * (4.0 * epsilon) + 1.0).sqrt() + 1.0);
    z.sign() * (u.square() - 1.0)
}

/// `h(reward + discount · h⁻¹(next_value))`, all `[N, 1]`.
pub fn rescaled_td_target(reward: Tensor<2>, discount: Tensor<2>, next_value: Tensor<2>, epsilon: f32) -> Tensor<2> {
    rescale_value(reward + discount * unrescale_value(next_value, epsilon), epsilon)
}

#[cfg(test)]
mod tests {
    use rlburn_models::values;

    use super::*;
    use crate::on_paper::row;

    fn assert_close(found: Tensor<2>, expected: &[f32]) {
        let found = values(found);
        assert!(
            found.iter().zip(expected).all(|(found, own)| (found - own).abs() < 2e-6 * (1.0 + own.abs())),
            "{found:?}"
        );
    }

    #[test]
    fn the_target_is_taken_in_real_values_and_squeezed_again() {
        assert_close(rescale_value(row(&[3.0, -8.0, 0.0]), 1e-3), &[1.003, -2.008, 0.0]);
        assert_close(rescaled_td_target(row(&[1.0]), row(&[0.25]), row(&[2.008]), 1e-3), &[1.003]);
        let values = [0.0, 1e-3, -0.5, 7.0, -1e3, 1e6];
        assert_close(unrescale_value(rescale_value(row(&values), 1e-3), 1e-3), &values);
    }
}
