//! The backend extension for operations without weights, on the host, and their node in burn's graph of gradients.
#![allow(deprecated)] // The generated dispatch names ndarray, which burn has deprecated.

#[cfg(feature = "ndarray")]
use burn::backend::NdArray;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, Flex, TensorMetadata, backend_extension};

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

impl Unary {
    fn forward<B: Host>(self, input: &FloatTensor<B>) -> FloatTensor<B> {
        let values = B::values(input);
        match self {
            Self::Activation(function, simd) => B::tensor(function.forward(simd, &values), input.shape()),
            Self::MaxPool(pool) => B::tensor(pool.forward(&values), pool.output_shape().into()),
        }
    }

    /// The gradient of the input, from that of the output.
    fn backward<B: Host>(
        self,
        input: &FloatTensor<B>,
        output: &FloatTensor<B>,
        gradient: &FloatTensor<B>,
    ) -> FloatTensor<B> {
        let shape = input.shape();
        let [input, output, gradient] = [input, output, gradient].map(B::values);
        let input_gradient = match self {
            Self::Activation(function, simd) => function.backward(simd, &input, &output, &gradient),
            Self::MaxPool(pool) => pool.backward(&input, &output, &gradient),
        };
        B::tensor(input_gradient, shape)
    }
}

#[backend_extension(Autodiff, Flex, NdArray: cfg(feature = "ndarray"))]
pub(crate) trait UnaryOps: Backend {
    fn unary(input: FloatTensor<Self>, operation: Unary) -> FloatTensor<Self>;
}

impl UnaryOps for Flex {
    fn unary(input: FloatTensor<Self>, operation: Unary) -> FloatTensor<Self> {
        operation.forward::<Self>(&input)
    }
}

#[cfg(feature = "ndarray")]
impl UnaryOps for NdArray {
    fn unary(input: FloatTensor<Self>, operation: Unary) -> FloatTensor<Self> {
        operation.forward::<Self>(&input)
    }
}

impl<B: Host, C: CheckpointStrategy> UnaryOps for Autodiff<B, C> {
    fn unary(input: FloatTensor<Self>, operation: Unary) -> FloatTensor<Self> {
        let parent = input.node();
        let input = input.into_primitive();
        let output = operation.forward::<B>(&input);
        match Backward::<B, 1>::prepare::<C>(UnaryBackward, [parent]).compute_bound().stateful() {
            OpsKind::Tracked(node) => node.finish((operation, input, output.clone()), output),
            OpsKind::UnTracked(node) => node.finish(output),
        }
    }
}

#[derive(Debug)]
struct UnaryBackward;

impl<B: Host> Backward<B, 1> for UnaryBackward {
    /// The operation, its input and its output.
    type State = (Unary, FloatTensor<B>, FloatTensor<B>);

    fn backward(self, node: Ops<Self::State, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (operation, input, output) = node.state;
        let output_gradient = gradients.consume::<B>(&node.node);
        if let [Some(parent)] = node.parents {
            gradients.register::<B>(parent.id, operation.backward::<B>(&input, &output, &output_gradient));
        }
    }
}
