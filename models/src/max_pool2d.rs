//! Max-pooling of images.

use rlburn_core::{Error, Result};
use rlburn_kernels::max_pool;

use crate::burn::module::Module;
use crate::{Tensor, burn};

/// PyTorch's `MaxPool2d` with a square window, for channels-last images, on the fast kernels. It has no parameters.
#[derive(Module, Debug)]
pub struct MaxPool2d {
    kernel_size: usize,
    stride: usize,
    padding: usize,
}

impl MaxPool2d {
    /// A window of `kernel_size` pixels a side, which moves by `stride`.
    ///
    /// `padding` is added on each side of the image, and is never the maximum. It may be at most half of `kernel_size`.
    pub fn new(kernel_size: usize, stride: usize, padding: usize) -> Result<Self> {
        if kernel_size == 0 || stride == 0 {
            let sizes = format!("are {kernel_size} and {stride}");
            return Err(Error::Invalid(format!(
                "a MaxPool2d's kernel size and stride must be at least 1, but {sizes}"
            )));
        }
        if padding > kernel_size / 2 {
            let limit = format!("at most half of its kernel size of {kernel_size}");
            return Err(Error::Invalid(format!("a MaxPool2d's padding must be {limit}, but is {padding}")));
        }
        Ok(Self { kernel_size, stride, padding })
    }

    /// Pools `input` `[N, height, width, channels]`. Each side becomes
    /// `(side + 2 · padding − kernel_size) / stride + 1`, rounded down.
    ///
    /// # Panics
    /// If the padded image is smaller than the window.
    pub fn forward(&self, input: Tensor<4>) -> Tensor<4> {
        max_pool(input, self.kernel_size, self.stride, self.padding)
    }
}
