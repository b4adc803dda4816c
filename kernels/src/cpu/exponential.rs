//! `eˣ`, in plain arithmetic that the compiler can vectorise: `eˣ = 2ᵏ eʳ`, with a series for the small `r`.

/// Exponents are clamped to this size.
pub(super) const MAX_EXPONENT: f32 = 30.0;

/// `2ᵏ` and `eʳ − 1`.
#[inline(always)]
fn factors(x: f32) -> (f32, f32) {
    /// Adding this leaves a number's nearest integer in its low bits.
    const ROUNDER: f32 = 12_582_912.0;
    /// ln 2, as a part whose multiples are exact, and the rest.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let exponent = x.clamp(-MAX_EXPONENT, MAX_EXPONENT);
    let rounded = exponent * std::f32::consts::LOG2_E + ROUNDER;
    let r = exponent - (rounded - ROUNDER) * LN_2[0] - (rounded - ROUNDER) * LN_2[1];
    let tail = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0));
    let series = r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * tail)));
    let power = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    (power, series)
}

#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    let (power, series) = factors(x);
    (1.0 + series) * power
}

/// `eˣ − 1`, which keeps its relative precision near 0.
#[inline(always)]
pub(super) fn exp_m1(x: f32) -> f32 {
    let (power, series) = factors(x);
    series * power + (power - 1.0)
}
