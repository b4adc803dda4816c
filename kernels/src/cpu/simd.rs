//! Choosing an instruction set at run time.

use std::cell::Cell;
use std::fmt;
use std::sync::LazyLock;

#[cfg(target_arch = "aarch64")]
use super::vector::neon::Neon;
#[cfg(target_arch = "x86_64")]
use super::vector::x86::{Avx2, Avx512, Avx512Paired};
use super::vector::{Portable, Vector};

const VARIABLE: &str = "RLBURN_SIMD";

/// An instruction set that this processor has.
///
/// The kernels use the widest, unless the environment variable `RLBURN_SIMD` names another: `avx512`, `avx2`, `neon`,
/// or plain Rust at a vector width of `portable4`, `portable8` or `portable16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Set);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Set {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable4,
    Portable8,
    Portable16,
    /// These two multiply pairs of bf16, and come only from `paired`.
    #[cfg(target_arch = "x86_64")]
    Avx512Paired,
    Portable16Paired,
}

/// Work that is written once, for any vector type.
pub(super) trait Kernel {
    type Output;

    /// # Safety
    /// The processor must have `V`'s instructions.
    unsafe fn run<V: Vector>(self) -> Self::Output;
}

thread_local! {
    static FORCED: Cell<Option<Simd>> = const { Cell::new(None) };
}

impl Simd {
    /// All that this processor has, the fastest first.
    pub fn available() -> Vec<Self> {
        let mut sets = Vec::new();
        #[cfg(target_arch = "x86_64")]
        {
            sets.extend(Avx512::is_available().then_some(Set::Avx512));
            sets.extend(Avx2::is_available().then_some(Set::Avx2));
        }
        #[cfg(target_arch = "aarch64")]
        sets.push(Set::Neon);
        sets.into_iter().chain([Set::Portable4, Set::Portable8, Set::Portable16]).map(Self).collect()
    }

    /// The one that an operation started on this thread would use.
    pub fn current() -> Self {
        // A bad name in the variable is reported when a device is opened.
        static DEFAULT: LazyLock<Simd> = LazyLock::new(|| Simd::from_environment().unwrap_or(Simd::available()[0]));
        FORCED.get().unwrap_or_else(|| *DEFAULT)
    }

    /// Has the operations that `work` starts on this thread use this set.
    pub fn force<R>(self, work: impl FnOnce() -> R) -> R {
        let before = FORCED.replace(Some(self));
        let result = work();
        FORCED.set(before);
        result
    }

    /// Whether it can multiply in bf16: `avx512` on a processor that has AVX512-BF16, and `portable16`, which imitates
    /// that slowly.
    pub fn has_bf16(self) -> bool {
        self == Self(Set::Portable16) || self.paired() != Self(Set::Portable16Paired)
    }

    /// The set for products of pairs of bf16.
    pub(super) fn paired(self) -> Self {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 if Avx512Paired::is_available() => Self(Set::Avx512Paired),
            _ => Self(Set::Portable16Paired),
        }
    }

    /// The set that the environment variable names, or else the fastest. The error is a message for the user.
    pub(crate) fn from_environment() -> Result<Self, String> {
        let available = Self::available();
        let Some(name) = std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) else { return Ok(available[0]) };
        available.iter().copied().find(|set| name.eq_ignore_ascii_case(set.to_string())).ok_or_else(|| {
            let names: Vec<String> = available.iter().map(Self::to_string).collect();
            format!("{VARIABLE} is `{}`, but this processor has {}", name.display(), names.join(", "))
        })
    }

    #[inline(always)]
    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: a `Simd` is made only by `available` and `paired`, which ask the processor.
        unsafe {
            match self.0 {
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 => kernel.run::<Avx512>(),
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => kernel.run::<Avx2>(),
                #[cfg(target_arch = "aarch64")]
                Set::Neon => kernel.run::<Neon>(),
                Set::Portable4 => kernel.run::<Portable<4>>(),
                Set::Portable8 => kernel.run::<Portable<8>>(),
                Set::Portable16 => kernel.run::<Portable<16>>(),
                #[cfg(target_arch = "x86_64")]
                Set::Avx512Paired => kernel.run::<Avx512Paired>(),
                Set::Portable16Paired => kernel.run::<Portable<16, true>>(),
            }
        }
    }

    /// Floats in a vector.
    pub(super) fn lanes(self) -> usize {
        struct Lanes;
        impl Kernel for Lanes {
            type Output = usize;

            unsafe fn run<V: Vector>(self) -> usize {
                V::LANES
            }
        }
        self.run(Lanes)
    }

    /// Lets the compiler use this set for the plain loops in `work`, which must be marked `#[inline(always)]`.
    #[inline(always)]
    pub(super) fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: as in `run`.
        unsafe {
            match self.0 {
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 | Set::Avx512Paired => Avx512::enable(work),
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => Avx2::enable(work),
                _ => Portable::<4>::enable(work),
            }
        }
    }
}

impl fmt::Display for Simd {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{:?}", self.0).to_lowercase())
    }
}
