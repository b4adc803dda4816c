//! The recurrent part of an LSTM, over a whole sequence.

use burn::backend::Dispatch;
use burn::tensor::Tensor;
use burn::tensor::activation::sigmoid;

use crate::backend::{Layer, LayerOps};
use crate::cpu::lstm::Lstm;
use crate::{Activation, AnyTensor, Simd, dense};

/// Runs an LSTM of `H` units over `T` steps of `N` sequences, and gives the state after each step: `[T·N, 2H]`.
///
/// A state is `h`, then `c`. `state` `[N, 2H]` is the one before the first step, and gets no gradient. `input`
/// `[T·N, 4H]` is the input's part of the gates' sums, with time first. `weight` `[H, 4H]` and `bias` `[4H]` give the
/// part of `h`. Gates are in PyTorch's order: input, forget, cell, output.
pub fn lstm(input: Tensor<2>, weight: Tensor<2>, bias: Tensor<1>, state: Tensor<2>) -> Tensor<2> {
    let ([rows, sums], [sequences, width], [size, _]) = (input.dims(), state.dims(), weight.dims());
    let fits = [sums, 2 * width, weight.dims()[1], bias.dims()[0]] == [4 * size; 4] && rows.is_multiple_of(sequences);
    assert!(fits && rows * size > 0, "{rows}×{sums} inputs and {sequences}×{width} states do not fit {size} units");
    let Some(layer) = kernel_for(&state, rows / sequences, size) else {
        return burn_lstm(input, weight, bias, state.without_autodiff());
    };
    Tensor::from_dispatch(Dispatch::layer(weight.into_dispatch(), bias.into_dispatch(), input.into_dispatch(), layer))
}

fn kernel_for(state: &Tensor<2>, steps: usize, size: usize) -> Option<Layer> {
    let state = AnyTensor::new(state.clone());
    #[cfg(feature = "cuda")]
    if let Some(on_gpu) = state.on_gpu() {
        return Some(Layer::GpuLstm(crate::cuda::lstm::GpuLstm { steps, sequences: state.shape()[0], size }, on_gpu));
    }
    state.is_on_host().then(|| Layer::Lstm(Lstm { simd: Simd::current(), steps, size, state: state.values().into() }))
}

fn burn_lstm(input: Tensor<2>, weight: Tensor<2>, bias: Tensor<1>, state: Tensor<2>) -> Tensor<2> {
    let ([sequences, _], [size, _]) = (state.dims(), weight.dims());
    let part = |parts: &Tensor<2>, index: usize| parts.clone().narrow(1, index * size, size);
    let (mut h, mut c, mut states) = (part(&state, 0), part(&state, 1), Vec::new());
    for input in input.split(sequences, 0) {
        let sums = input + dense(h, weight.clone(), Some(bias.clone()), Activation::Identity);
        c = sigmoid(part(&sums, 1)) * c + sigmoid(part(&sums, 0)) * part(&sums, 2).tanh();
        h = sigmoid(part(&sums, 3)) * c.clone().tanh();
        states.push(Tensor::cat(vec![h.clone(), c.clone()], 1));
    }
    Tensor::cat(states, 0)
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::{device, tensor, values};

    #[test]
    fn the_kernel_matches_burns_operations_in_values_and_gradients() {
        let mut rng = SmallRng::seed_from_u64(0);
        for _ in 0..25 {
            let [steps, sequences, size] = [7, 9, 40].map(|most| rng.random_range(1..=most));
            let (rows, seed) = (steps * sequences, rng.random());
            let run = |name, layer: fn(_, _, _, _) -> Tensor<2>| {
                let (device, mut rng) = (device(name).ok()?.autodiff(), SmallRng::seed_from_u64(seed));
                let mut sample = |shape: [usize; 2]| {
                    tensor(
                        &Vec::from_iter((0..shape[0] * shape[1]).map(|_| rng.random_range(-0.7..0.7))),
                        shape,
                        &device,
                    )
                };
                let [input, weight, bias] = [rows, size, 1].map(|rows| sample([rows, 4 * size]).require_grad());
                let output =
                    layer(input.clone(), weight.clone(), bias.clone().flatten(0, 1), sample([sequences, 2 * size]));
                let gradients = (output.clone() * sample([rows, 2 * size])).sum().backward();
                let found = [input, weight, bias].map(|operand| values(operand.grad(&gradients).unwrap()));
                Some([values(output), found.concat()].concat())
            };
            let expected = run("cpu", burn_lstm).unwrap();
            for (name, simd) in Simd::available().into_iter().flat_map(|simd| [("cpu", simd), ("ndarray", simd)]) {
                let Some(found) = simd.force(|| run(name, lstm)) else { continue };
                let is_close = found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 2e-5);
                assert!(is_close && found.len() == expected.len(), "{steps}×{sequences}×{size} with {simd} on {name}");
            }
        }
    }
}
