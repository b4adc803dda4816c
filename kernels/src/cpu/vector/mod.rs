//! The few vector operations that the kernels are written in, and their form in plain Rust.

#[cfg(target_arch = "aarch64")]
pub(super) mod neon;
#[cfg(target_arch = "x86_64")]
pub(super) mod x86;

/// `LANES` floats in a register.
///
/// # Safety
/// Every method needs a processor that has the type's instructions. Those that take a pointer also need all that they
/// read or write there to be in bounds. Nothing need be aligned.
pub(super) trait Vector: Copy {
    const LANES: usize;
    /// Vectors across a tile of sums: 2 with 16 registers, and 4 with 32.
    const TILE_VECTORS: usize;

    /// Runs `work` in a function that is compiled for these instructions.
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R;
    unsafe fn splat(value: f32) -> Self;
    unsafe fn load(source: *const f32) -> Self;
    unsafe fn store(self, target: *mut f32);
    unsafe fn add(self, other: Self) -> Self;
    /// `self · factor + sum`
    unsafe fn mul_add(self, factor: Self, sum: Self) -> Self;
    /// Keeps a NaN, so that it cannot hide.
    unsafe fn relu(self) -> Self;

    /// One bit for each lane, set unless the lane is 0.
    #[inline(always)]
    unsafe fn nonzero(self) -> u64 {
        let mut lanes = [0.0; 16];
        // SAFETY: no vector has more lanes.
        unsafe { self.store(lanes.as_mut_ptr()) };
        (0..Self::LANES).fold(0, |mask, lane| mask | u64::from(lanes[lane] != 0.0) << lane)
    }

    /// Asks for the cache line at `address`, which may be anywhere.
    #[inline(always)]
    unsafe fn prefetch(_address: *const f32) {}

    /// Transposes 8 × 8 floats, whose rows are a stride apart.
    #[inline(always)]
    unsafe fn transpose_8x8(source: *const f32, source_stride: usize, target: *mut f32, target_stride: usize) {
        for row in 0..8 {
            for column in 0..8 {
                // SAFETY: the caller vouches for both blocks.
                unsafe { *target.add(column * target_stride + row) = *source.add(row * source_stride + column) }
            }
        }
    }
}

/// If `PAIRED`, factors are pairs of bf16.
#[derive(Clone, Copy)]
pub(super) struct Portable<const LANES: usize, const PAIRED: bool = false>([f32; LANES]);

impl<const LANES: usize, const PAIRED: bool> Vector for Portable<LANES, PAIRED> {
    const LANES: usize = LANES;
    /// The widest runs AVX-512's tiles, so that their logic is tested on any machine.
    const TILE_VECTORS: usize = if LANES == 16 { 4 } else { 2 };

    #[inline(never)]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the bounds, and an array is aligned as its floats are.
        Self(unsafe { source.cast::<[f32; LANES]>().read() })
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: as in `load`.
        unsafe { target.cast::<[f32; LANES]>().write(self.0) }
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] + other.0[lane]))
    }

    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, sum: Self) -> Self {
        if !PAIRED {
            return Self(std::array::from_fn(|lane| self.0[lane] * factor.0[lane] + sum.0[lane]));
        }
        let halves = |word: f32| [word.to_bits() << 16, word.to_bits() & 0xffff_0000].map(f32::from_bits);
        Self(std::array::from_fn(|lane| {
            let (left, right) = (halves(self.0[lane]), halves(factor.0[lane]));
            left[0] * right[0] + (left[1] * right[1] + sum.0[lane])
        }))
    }

    #[inline(always)]
    unsafe fn relu(self) -> Self {
        Self(self.0.map(|value| if value < 0.0 { 0.0 } else { value }))
    }
}

/// Implements the arithmetic of [`Vector`] with one intrinsic each.
macro_rules! by_intrinsics {
    ($splat:ident, $load:ident, $store:ident, $add:ident, $max:ident, |$a:ident, $b:ident, $sum:ident| $fused:expr) => {
        #[inline(always)]
        unsafe fn splat(value: f32) -> Self {
            // SAFETY: here and below, the trait's contract is the intrinsic's.
            Self(unsafe { $splat(value) })
        }

        #[inline(always)]
        unsafe fn load(source: *const f32) -> Self {
            // SAFETY: as above.
            Self(unsafe { $load(source) })
        }

        #[inline(always)]
        unsafe fn store(self, target: *mut f32) {
            // SAFETY: as above.
            unsafe { $store(target, self.0) }
        }

        #[inline(always)]
        unsafe fn add(self, other: Self) -> Self {
            // SAFETY: as above.
            Self(unsafe { $add(self.0, other.0) })
        }

        #[inline(always)]
        unsafe fn mul_add(self, factor: Self, sum: Self) -> Self {
            let ($a, $b, $sum) = (self.0, factor.0, sum.0);
            // SAFETY: as above.
            Self(unsafe { $fused })
        }

        #[inline(always)]
        unsafe fn relu(self) -> Self {
            // SAFETY: as above. x86 gives the second operand if either is NaN.
            Self(unsafe { $max($splat(0.0), self.0) })
        }
    };
}
use by_intrinsics;
