//! A kernel, and what it takes to launch one.

use std::fmt::Write;

/// The threads in a block of any of our kernels.
pub(crate) const THREADS: usize = 256;

/// The blocks that may leave partial sums in one `Scratch` of `block.cu`. It is about what keeps a large GPU busy. It
/// is the same on every GPU, and so is the order of each sum.
pub(super) const SCRATCH_BLOCKS: usize = 264;

/// The partial sums in one `Scratch`: a tile of 64 × 64 for each block.
pub(super) const SCRATCH_SUMS: usize = SCRATCH_BLOCKS * 64 * 64;

/// The bytes of [`Gpu::scratch`], and how many of the first must be zeros before its first use.
pub(crate) const SCRATCH_BYTES: usize = COUNTER_BYTES + 2 * SCRATCH_SUMS * size_of::<f32>();
pub(crate) const COUNTER_BYTES: usize = 2 * SCRATCH_BLOCKS * size_of::<u32>();

/// One stream of a GPU.
pub(crate) trait Gpu {
    /// Some of its memory. Clones are the same memory.
    type Buffer: Clone;

    /// Room for `len` floats.
    fn floats(&self, len: usize) -> Self::Buffer;

    /// Where the blocks of a launch meet. Each launch leaves it ready for the next.
    fn scratch(&self) -> Self::Buffer;

    /// The kernel's parameters are the pointers to what it `reads` and `writes`, and then a struct of these `words`.
    fn launch(&self, kernel: Kernel, blocks: usize, reads: &[&Self::Buffer], writes: &[&Self::Buffer], words: &[u32]);
}

/// One function of our CUDA sources. It is compiled when it is first launched with these constants.
#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    pub(crate) entry: &'static str,
    source: &'static str,
    pub(crate) constants: Vec<(&'static str, usize)>,
}

impl Kernel {
    pub(super) fn new(entry: &'static str, source: &'static str, constants: &[(&'static str, usize)]) -> Self {
        Self { entry, source, constants: constants.to_vec() }
    }

    /// All that is to be compiled.
    pub(crate) fn text(&self) -> String {
        let mut text = format!("#define ENTRY_{}\n", self.entry);
        let shared = [("THREADS", THREADS), ("SCRATCH_BLOCKS", SCRATCH_BLOCKS), ("SCRATCH_SUMS", SCRATCH_SUMS)];
        for &(name, size) in self.constants.iter().chain(&shared) {
            let _ = writeln!(text, "constexpr int {name} = {size};");
            // CubeCL passes each buffer as a parameter of its own, so a kernel that takes many has them spelt out.
            if name == "POINTERS" {
                let list = |prefix: &str| String::from_iter((0..size).map(|index| format!("{prefix}p{index}, ")));
                let _ = writeln!(text, "#define POINTER_PARAMETERS {}", list("float* "));
                let _ = writeln!(text, "#define POINTER_LIST {}", list(""));
            }
        }
        text + include_str!("block.cu") + self.source
    }
}

/// A size, as a kernel takes it.
pub(super) fn word(size: usize) -> u32 {
    i32::try_from(size).expect("a size on a GPU must be below 2³¹") as u32
}
