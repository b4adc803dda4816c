//! The backend extension for operations without weights, and their node in burn's graph of gradients.
#![allow(deprecated)] // The generated dispatch names ndarray, which burn has deprecated.

#[cfg(feature = "ndarray")]
use burn::backend::NdArray;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, Flex, TensorMetadata, backend_extension};
#[cfg(feature = "cuda")]
use burn_cubecl::Cube;

use super::host::Host;
use crate::cpu::activation::Smooth;
use crate::cpu::pool::MaxPool;
use crate::cpu::simd::Simd;

/// An operation on one tensor.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unary {
    Activation(Smooth, Simd),
    MaxPool(MaxPool),
}

/// A backend that has kernels of ours for them.
pub(super) trait UnaryEngine: Backend {
    fn apply(operation: Unary, input: &FloatTensor<Self>) -> FloatTensor<Self>;

    /// The gradient of the input, from the input, the output and its gradient.
    fn input_gradient(operation: Unary, operands: [FloatTensor<Self>; 3]) -> FloatTensor<Self>;
}

impl<B: Host> UnaryEngine for B {
    fn apply(operation: Unary, input: &FloatTensor<B>) -> FloatTensor<B> {
        let values = B::values(input);
        match operation {
            Unary::Activation(function, simd) => B::tensor(function.forward(simd, &values), input.shape()),
            Unary::MaxPool(pool) => B::tensor(pool.forward(&values), pool.output_shape().into()),
        }
    }

    fn input_gradient(operation: Unary, operands: [FloatTensor<B>; 3]) -> FloatTensor<B> {
        let [input, output, gradient] = operands.each_ref().map(B::values);
        let input_gradient = match operation {
            Unary::Activation(function, simd) => function.backward(simd, &input, &output, &gradient),
            Unary::MaxPool(pool) => pool.backward(&input, &output, &gradient),
        };
        B::tensor(input_gradient, operands[0].shape())
    }
}

#[backend_extension(Autodiff, Flex, NdArray: cfg(feature = "ndarray"), Cube: cfg(feature = "cuda"))]
pub(crate) trait UnaryOps: Backend {
    fn unary(input: FloatTensor<Self>, operation: Unary) -> FloatTensor<Self>;
}

macro_rules! run_unary_on {
    ($backend:ty) => {
        impl UnaryOps for $backend {
            fn unary(input: FloatTensor<Self>, operation: Unary) -> FloatTensor<Self> {
                Self::apply(operation, &input)
            }
        }
    };
}

run_unary_on!(Flex);
#[cfg(feature = "ndarray")]
run_unary_on!(NdArray);
#[cfg(feature = "cuda")]
run_unary_on!(Cube);

impl<B: UnaryEngine, C: CheckpointStrategy> UnaryOps for Autodiff<B, C> {
    fn unary(input: FloatTensor<Self>, operation: Unary) -> FloatTensor<Self> {
        let parent = input.node();
        let input = input.into_primitive();
        let output = B::apply(operation, &input);
        match Backward::<B, 1>::prepare::<C>(UnaryBackward, [parent]).compute_bound().stateful() {
            OpsKind::Tracked(node) => node.finish((operation, input, output.clone()), output),
            OpsKind::UnTracked(node) => node.finish(output),
        }
    }
}

#[derive(Debug)]
struct UnaryBackward;

impl<B: UnaryEngine> Backward<B, 1> for UnaryBackward {
    /// The operation, its input and its output.
    type State = (Unary, FloatTensor<B>, FloatTensor<B>);

    fn backward(self, node: Ops<Self::State, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (operation, input, output) = node.state;
        let output_gradient = gradients.consume::<B>(&node.node);
        if let [Some(parent)] = node.parents {
            gradients.register::<B>(parent.id, B::input_gradient(operation, [input, output, output_gradient]));
        }
    }
}
