//! AVX2 and AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Vector, by_intrinsics};

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Avx2(__m256);

impl Avx2 {
    pub(in crate::cpu) fn is_available() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("bmi1")
    }
}

impl Vector for Avx2 {
    const LANES: usize = 8;
    const TILE_VECTORS: usize = 2;

    #[target_feature(enable = "avx2,fma,bmi1")]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    by_intrinsics!(_mm256_set1_ps, _mm256_loadu_ps, _mm256_storeu_ps, _mm256_add_ps, _mm256_max_ps, |a, b, sum| {
        _mm256_fmadd_ps(a, b, sum)
    });

    #[inline(always)]
    unsafe fn nonzero(self) -> u64 {
        // SAFETY: the caller vouches for the instructions.
        unsafe { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_NEQ_UQ>(self.0, _mm256_setzero_ps())) as u64 }
    }

    #[inline(always)]
    unsafe fn prefetch(address: *const f32) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }

    #[inline(always)]
    unsafe fn transpose_8x8(source: *const f32, source_stride: usize, target: *mut f32, target_stride: usize) {
        // SAFETY: the caller vouches for the instructions and for both blocks, which this stays within.
        unsafe {
            for first in [0, 4] {
                // Four columns of rows r and r + 4 side by side, so that the rest is two 4 × 4 transposes at once.
                let mut rows = [_mm256_setzero_ps(); 4];
                for (row, pair) in rows.iter_mut().enumerate() {
                    let upper = source.add(row * source_stride + first);
                    *pair = _mm256_loadu2_m128(upper.add(4 * source_stride), upper);
                }
                let low = [_mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3])];
                let high = [_mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3])];
                for (column, [top, bottom]) in [(first, low), (first + 2, high)] {
                    _mm256_storeu_ps(target.add(column * target_stride), _mm256_shuffle_ps::<0x44>(top, bottom));
                    _mm256_storeu_ps(target.add((column + 1) * target_stride), _mm256_shuffle_ps::<0xee>(top, bottom));
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Avx512(__m512);

impl Avx512 {
    pub(in crate::cpu) fn is_available() -> bool {
        let extensions = is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl");
        is_x86_feature_detected!("avx512f") && extensions && Avx2::is_available()
    }
}

impl Vector for Avx512 {
    const LANES: usize = 16;
    const TILE_VECTORS: usize = 4;

    #[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1")]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    by_intrinsics!(_mm512_set1_ps, _mm512_loadu_ps, _mm512_storeu_ps, _mm512_add_ps, _mm512_max_ps, |a, b, sum| {
        _mm512_fmadd_ps(a, b, sum)
    });

    #[inline(always)]
    unsafe fn nonzero(self) -> u64 {
        // SAFETY: the caller vouches for the instructions.
        unsafe { _mm512_cmp_ps_mask::<_CMP_NEQ_UQ>(self.0, _mm512_setzero_ps()).into() }
    }

    #[inline(always)]
    unsafe fn prefetch(address: *const f32) {
        // SAFETY: AVX-512 includes AVX2.
        unsafe { Avx2::prefetch(address) }
    }

    #[inline(always)]
    unsafe fn transpose_8x8(source: *const f32, source_stride: usize, target: *mut f32, target_stride: usize) {
        // SAFETY: as above.
        unsafe { Avx2::transpose_8x8(source, source_stride, target, target_stride) }
    }
}

/// AVX-512 whose factors are pairs of bf16.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Avx512Paired(__m512);

impl Avx512Paired {
    pub(in crate::cpu) fn is_available() -> bool {
        is_x86_feature_detected!("avx512bf16") && Avx512::is_available()
    }
}

impl Vector for Avx512Paired {
    const LANES: usize = 16;
    const TILE_VECTORS: usize = 4;

    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16,bmi1")]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    by_intrinsics!(_mm512_set1_ps, _mm512_loadu_ps, _mm512_storeu_ps, _mm512_add_ps, _mm512_max_ps, |a, b, sum| {
        _mm512_dpbf16_ps(sum, transmute::<__m512, __m512bh>(a), transmute::<__m512, __m512bh>(b))
    });
}
