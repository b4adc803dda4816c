//! Max-pooling of channels-last images.

use burn::backend::Dispatch;
use burn::tensor::ops::MaxPoolOptions;
use burn::tensor::{Tensor, module};

use crate::Simd;
use crate::backend::{Unary, UnaryOps};
use crate::cpu::pool::{MaxPool, Window};
use crate::devices::has_kernels;

/// The maximum of each square window of `input` `[N, height, width, channels]`, in that layout.
///
/// The padding never wins, and may be at most half of `kernel_size`. Of equal maxima, the first in row-major order gets
/// the gradient.
pub fn max_pool(input: Tensor<4>, kernel_size: usize, stride: usize, padding: usize) -> Tensor<4> {
    let window = Window { size: kernel_size, stride, padding };
    let pool = MaxPool::new(Simd::current(), input.dims(), window);
    if !has_kernels(&input.device()) {
        return with_burn(input, window);
    }
    Tensor::from_dispatch(Dispatch::unary(input.into_dispatch(), Unary::MaxPool(pool)))
}

fn with_burn(input: Tensor<4>, window: Window) -> Tensor<4> {
    let options =
        MaxPoolOptions::new([window.size; 2]).with_stride([window.stride; 2]).with_padding([window.padding; 2]);
    module::max_pool2d(input.permute([0, 3, 1, 2]), options).permute([0, 2, 3, 1])
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::{device, tensor, values};

    /// The values are small integers, so that windows have ties and sums of gradients are exact.
    #[test]
    fn the_kernel_matches_burns_operation_in_values_and_gradients() {
        let mut rng = SmallRng::seed_from_u64(0);
        for _ in 0..60 {
            let size = rng.random_range(1..=4);
            let window = Window { size, stride: rng.random_range(1..=4), padding: rng.random_range(0..=size / 2) };
            let sides = (size - 2 * window.padding).max(1)..12;
            let shape = [1..4, sides.clone(), sides, 1..40].map(|range| rng.random_range(range));
            let seed = rng.random();
            let run = |name, pool: fn(Tensor<4>, Window) -> Tensor<4>| {
                let device = device(name).ok()?.autodiff();
                let mut rng = SmallRng::seed_from_u64(seed);
                let mut sample = |shape: [usize; 4]| {
                    let integers = (0..shape.iter().product()).map(|_| rng.random_range(-6..3) as f32);
                    tensor(&Vec::from_iter(integers), shape, &device)
                };
                let input = sample(shape).require_grad();
                let output = pool(input.clone(), window);
                let gradients = (output.clone() * sample(output.dims())).sum().backward();
                Some((output.dims(), values(output), values(input.grad(&gradients).unwrap())))
            };
            let expected = run("cpu", with_burn).unwrap();
            for (name, simd) in Simd::available().into_iter().flat_map(|simd| [("cpu", simd), ("ndarray", simd)]) {
                let kernel = |input, window: Window| max_pool(input, window.size, window.stride, window.padding);
                let Some(found) = simd.force(|| run(name, kernel)) else { continue };
                assert!(found == expected, "{shape:?} in {window:?} with {simd} on {name}");
            }
        }
    }
}
