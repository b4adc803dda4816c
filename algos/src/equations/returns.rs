//! λ-returns (Sutton and Barto 2018, chapter 12).

use rlburn_core::End;

/// `G = r + γ [(1 − λ) V′ + λ G′]` for each step of `envs` (B) environments. The three lists are `[T, B]`, and `V′` is
/// a step's item of `next_values`.
///
/// After a termination `G = r`. After a truncation, and in the last row, `G = r + γ V′`. With `V′ = max Q` this is
/// Peng's Q(λ), and `G − V` is the generalised advantage of Schulman et al. (2016).
pub fn lambda_returns(
    rewards: &[f32],
    ends: &[Option<End>],
    next_values: &[f32],
    envs: usize,
    discount: f64,
    lambda: f64,
) -> Vec<f32> {
    let mut returns = vec![0.0; rewards.len()];
    for item in (0..rewards.len()).rev() {
        let next_value = f64::from(next_values[item]);
        let future = match (ends[item], returns.get(item + envs)) {
            (Some(End::Terminated), _) => 0.0,
            (Some(End::Truncated), _) | (None, None) => next_value,
            (None, Some(next_return)) => (1.0 - lambda) * next_value + lambda * next_return,
        };
        returns[item] = f64::from(rewards[item]) + discount * future;
    }
    returns.into_iter().map(|sum| sum as f32).collect()
}

#[cfg(test)]
mod tests {

    use super::*;

    /// Three rewards of 1 with γ = 0.5, beside an environment of decoys.
    fn returns(ends: [Option<End>; 3], next_values: [f32; 3], lambda: f64) -> Vec<f32> {
        let ends: Vec<_> = ends.into_iter().flat_map(|end| [end, None]).collect();
        let next_values: Vec<f32> = next_values.into_iter().flat_map(|value| [value, 100.0]).collect();
        lambda_returns(&[1.0, 100.0].repeat(3), &ends, &next_values, 2, 0.5, lambda).into_iter().step_by(2).collect()
    }

    #[test]
    fn a_return_bootstraps_at_the_batchs_end_unless_the_episode_terminated() {
        assert_eq!(returns([None; 3], [9.0, 9.0, 4.0], 1.0), [2.25, 2.5, 3.0]);
        assert_eq!(returns([None, None, Some(End::Terminated)], [9.0, 9.0, 4.0], 1.0), [1.75, 1.5, 1.0]);
    }

    /// Running on into the next episode would give 2.5 for the second step.
    #[test]
    fn no_return_crosses_an_end_and_a_time_limit_keeps_its_future() {
        assert_eq!(returns([None, Some(End::Truncated), None], [2.0, 8.0, 4.0], 1.0), [3.5, 5.0, 3.0]);
        assert_eq!(returns([None, Some(End::Truncated), None], [2.0, 8.0, 4.0], 0.5), [2.75, 5.0, 3.0]);
        assert_eq!(returns([None, Some(End::Terminated), None], [2.0, 8.0, 4.0], 0.5), [1.75, 1.0, 3.0]);
    }

    /// With V = (1, 2, 8), the errors δ are (1, 3, −5), and `Σ (γλ)ᵏ δₖ` is (1.4375, 1.75, −5).
    #[test]
    fn the_return_less_the_value_is_the_generalised_advantage() {
        assert_eq!(returns([None; 3], [2.0, 8.0, 4.0], 0.5), [1.4375 + 1.0, 1.75 + 2.0, -5.0 + 8.0]);
        assert_eq!(returns([None; 3], [2.0, 8.0, 4.0], 0.0), [2.0, 5.0, 3.0]);
    }
}
