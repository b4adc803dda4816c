//! Losses, against numbers that were worked out on paper.

use super::{Card, assert_near};
use crate::cuda::losses::{scale_rows, td_loss, weighted_mean};

/// The first sample's δ is 2 + 0.25 · 4 − 1 = 2: of two that rank best, the first is valued. The second has terminated,
/// so its δ is −1 − −0.5. The 100s are decoys. They are repeated so as to fill more than one block.
#[test]
#[ignore = "needs CUDA"]
fn the_td_loss_is_hubers_in_value_and_gradient() {
    const PAIRS: usize = 150;
    let card = Card::open();
    let q = [100.0, 1.0, 100.0, 100.0, 100.0, -0.5];
    let next_q = [100.0, 4.0, 8.0, 100.0, 100.0, 100.0];
    let ranking_q = [0.0, 5.0, 5.0, 1.0, 2.0, 3.0];
    let operands: [&[f32]; 6] = [&q, &[1.0, 2.0], &[2.0, -1.0], &[0.25, 0.0], &next_q, &ranking_q];
    let operands = operands.map(|values| card.upload(&values.repeat(PAIRS)));
    let found = |limit| td_loss(&card, operands.each_ref(), [2 * PAIRS, 3], limit).map(|result| card.read(&result));
    let repeated = |results: [&[f32]; 3]| results.map(|values| values.repeat(PAIRS));
    assert_eq!(found(1.0), repeated([&[1.5, 0.125], &[1.0, 0.5], &[0.0, -1.0, 0.0, 0.0, 0.0, 0.5]]));
    assert_eq!(found(f32::INFINITY), repeated([&[2.0, 0.125], &[2.0, 0.5], &[0.0, -2.0, 0.0, 0.0, 0.0, 0.5]]));
}

#[test]
#[ignore = "needs CUDA"]
fn a_next_q_that_is_not_a_number_shows_in_the_loss() {
    let card = Card::open();
    let [q, next_q] = [[0.0, 0.0, 0.0], [1.0, f32::NAN, 2.0]].map(|row| card.upload(&row));
    let one = card.upload(&[1.0f32]);
    let [losses, ..] = td_loss(&card, [&q, &one, &one, &one, &next_q, &next_q], [1, 3], 1.0);
    assert!(card.read(&losses)[0].is_nan());
}

#[test]
#[ignore = "needs CUDA"]
fn a_mean_weighs_each_value_and_so_does_its_gradient() {
    let card = Card::open();
    let [values, weights] = [[2.0f32, 6.0], [1.0, 0.5]].map(|pair| card.upload(&pair.repeat(200)));
    for (weights, mean, pair) in [(Some(&weights), 2.5, [1.0, 0.5]), (None, 4.0, [1.0, 1.0])] {
        let [found, gradient] = weighted_mean(&card, &values, weights, 400);
        assert_eq!(card.read(&found), [mean]);
        assert_near(&card.read(&gradient), &pair.map(|weight| weight / 400.0).repeat(200), mean);
    }
}

#[test]
#[ignore = "needs CUDA"]
fn each_row_is_scaled_by_its_own_factor() {
    let card = Card::open();
    let operands = [&card.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0]), &card.upload(&[10.0f32, -1.0])];
    assert_eq!(card.read(&scale_rows(&card, operands, [2, 3])), [10.0, 20.0, 30.0, -4.0, -5.0, -6.0]);
}
