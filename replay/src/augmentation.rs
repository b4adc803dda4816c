//! DrQ's random changes to sampled images (Kostrikov et al. 2021).

use rand::RngExt;
use rand_distr::StandardNormal;
use rlburn_core::{Error, Result, Rng, Space};

use crate::ReplayConfig;

/// The most standard deviations by which an image's intensity changes.
const MAX_DEVIATIONS: f32 = 2.0;

/// A factor of 1, in the fixed point in which pixels are scaled.
const UNIT_GAIN: u32 = 1 << 15;

/// How the images of one space are changed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Augmentation {
    height: usize,
    width: usize,
    max_shift: i32,
    intensity_noise: f32,
}

/// What is done to all frames of one observation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Change {
    down: isize,
    right: isize,
    gain: f32,
}

impl Augmentation {
    /// None, if `config` asks for none.
    pub(crate) fn new(config: &ReplayConfig, observation: &Space) -> Result<Option<Self>> {
        let Some(setting) = config.augmenting_setting() else { return Ok(None) };
        let Space::Image { height, width, .. } = *observation else {
            return Err(Error::setting(setting, format!("needs images, but the observations are {observation}")));
        };
        if config.random_shift >= height.min(width) {
            return Err(Error::setting("replay.random_shift", format!("must be less than the sides of {observation}")));
        }
        let intensity_noise = config.intensity_noise as f32;
        Ok(Some(Self { height, width, max_shift: config.random_shift as i32, intensity_noise }))
    }

    pub(crate) fn sample(self, rng: &mut Rng) -> Change {
        let [down, right] = [(); 2].map(|()| rng.random_range(-self.max_shift..=self.max_shift) as isize);
        let deviations = rng.sample::<f32, _>(StandardNormal).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS);
        Change { down, right, gain: 1.0 + self.intensity_noise * deviations }
    }

    /// Shifts each plane of `image`, whose edges are repeated into the gap, and scales it. Pixels stay bytes.
    pub(crate) fn apply(self, change: Change, image: &mut [u8]) {
        for plane in image.chunks_exact_mut(self.height * self.width) {
            self.shift(change, plane);
        }
        if change.gain != 1.0 {
            let gain = (change.gain * UNIT_GAIN as f32) as u16;
            for pixel in image {
                let doubled = ((u32::from(u16::from(*pixel) << 2) * u32::from(gain)) >> 16) as u16;
                *pixel = doubled.div_ceil(2).min(255) as u8;
            }
        }
    }

    /// Moves the plane as one run of bytes, and then mends what came in from other rows or from outside.
    fn shift(self, Change { down, right, .. }: Change, plane: &mut [u8]) {
        let Self { height, width, .. } = self;
        let distance = down * width as isize + right;
        let moved = plane.len() - distance.unsigned_abs();
        let from = (-distance).max(0) as usize;
        plane.copy_within(from..from + moved, distance.max(0) as usize);

        let rows = down.max(0) as usize..height - (-down).max(0) as usize;
        let columns = right.max(0) as usize..width - (-right).max(0) as usize;
        for row in plane[rows.start * width..rows.end * width].chunks_exact_mut(width) {
            let [first, last] = [row[columns.start], row[columns.end - 1]];
            row[..columns.start].fill(first);
            row[columns.end..].fill(last);
        }
        for row in (0..rows.start).chain(rows.end..height) {
            let edge = row.clamp(rows.start, rows.end - 1) * width;
            plane.copy_within(edge..edge + width, row * width);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rlburn_core::{Seed, Summary};

    use super::*;

    const SMALL: Augmentation = Augmentation { height: 4, width: 5, max_shift: 3, intensity_noise: 0.05 };

    #[test]
    fn a_shift_is_a_crop_of_the_image_with_its_edges_repeated() {
        let image = Vec::from_iter(0..40u8);
        for (down, right) in (-3..=3).flat_map(|down| (-3..=3).map(move |right| (down, right))) {
            let source = |index: isize| {
                let (plane, row, column) = (index / 20, index / 5 % 4, index % 5);
                (20 * plane + 5 * (row - down).clamp(0, 3) + (column - right).clamp(0, 4)) as u8
            };
            let mut found = image.clone();
            SMALL.apply(Change { down, right, gain: 1.0 }, &mut found);
            assert_eq!(found, Vec::from_iter((0..40).map(source)), "{down} {right}");
        }
    }

    #[test]
    fn scaled_pixels_are_rounded_and_saturate() {
        let mut image = [0, 14, 16, 200, 240].repeat(4);
        SMALL.apply(Change { down: 0, right: 0, gain: 1.1 }, &mut image);
        assert_eq!(image[..5], [0, 15, 18, 220, 255]);
    }

    /// A normal number that is clipped at ±2 has a standard deviation of 0.959.
    #[test]
    fn every_shift_comes_up_and_gains_are_clipped_normal() {
        let mut rng = Seed::new(0).rng();
        let changes = Vec::from_iter((0..20_000).map(|_| SMALL.sample(&mut rng)));
        assert_eq!(HashSet::<_>::from_iter(changes.iter().map(|change| (change.down, change.right))).len(), 49);
        let gains = Summary::of(changes.iter().map(|change| f64::from(change.gain)));
        assert!((gains.mean - 1.0).abs() < 2e-3 && (gains.std - 0.048).abs() < 1e-3 && gains.max < 1.1001, "{gains:?}");
    }
}
