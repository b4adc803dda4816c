//! Squeezing values, so that rewards need no clipping (Pohlen et al. 2018).

use rlburn_models::Tensor;

/// `h(x) = sign(x)(√(|x| + 1) − 1) + e·x`, with this `e`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rescaling(pub(super) f32);

impl Rescaling {
    /// `h(reward + discount · h⁻¹(next_value))`
    pub(super) fn target(self, reward: Tensor<2>, discount: Tensor<2>, next_value: Tensor<2>) -> Tensor<2> {
        self.squeeze(reward + discount * self.stretch(next_value))
    }

    fn squeeze(self, x: Tensor<2>) -> Tensor<2> {
        x.clone().sign() * ((x.clone().abs() + 1.0).sqrt() - 1.0) + x * self.0
    }

    /// `h⁻¹(z) = sign(z)(u² − 1)`, with `u = 2a / (√(1 + 4ea) + 1)` and `a = |z| + 1 + e`. The usual form of `u`,
    /// `(√(1 + 4ea) − 1) / 2e`, loses three digits to cancellation.
    fn stretch(self, z: Tensor<2>) -> Tensor<2> {
        let a = z.clone().abs() + (1.0 + self.0);
        let u = a.clone() * 2.0 / ((a * (4.0 * self.0) + 1.0).sqrt() + 1.0);
        z.sign() * (u.square() - 1.0)
    }
}

#[cfg(test)]
mod tests {
    use rlburn_models::{Device, tensor, values};

    use super::*;

    fn assert_close(found: Tensor<2>, expected: &[f32]) {
        let found = values(found);
        assert!(
            found.iter().zip(expected).all(|(found, own)| (found - own).abs() < 2e-6 * (1.0 + own.abs())),
            "{found:?}"
        );
    }

    #[test]
    fn the_target_is_taken_in_real_values_and_squeezed_again() {
        let (h, row) = (Rescaling(1e-3), |row: &[f32]| tensor(row, [1, row.len()], &Device::flex()));
        assert_close(h.squeeze(row(&[3.0, -8.0, 0.0])), &[1.003, -2.008, 0.0]);
        assert_close(h.target(row(&[1.0]), row(&[0.25]), row(&[2.008])), &[1.003]);
        let values = [0.0, 1e-3, -0.5, 7.0, -1e3, 1e6];
        assert_close(h.stretch(h.squeeze(row(&values))), &values);
    }
}
