//! 64-bit Arm, which always has NEON.

use std::arch::aarch64::*;

use super::{Vector, by_intrinsics};

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Neon(float32x4_t);

impl Vector for Neon {
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 4;

    #[inline(never)]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    by_intrinsics!(vdupq_n_f32, vld1q_f32, vst1q_f32, vaddq_f32, vmaxq_f32, |a, b, sum| vfmaq_f32(sum, a, b));
}
