//! Losses whose kernels find their gradient too, and their node in burn's graph of gradients.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, Dispatch, TensorMetadata, backend_extension};
use burn::tensor::{Shape, Tensor};
use burn_cubecl::Cube;

use super::queue::{Queued, each, enqueue};
use crate::AnyTensor;
use crate::cuda::losses;

/// The losses and the errors, if all is on a GPU. The `operands` are those of the kernel that follow `q`.
pub(crate) fn td_loss(q: &Tensor<2>, operands: [&Tensor<2>; 5], huber_delta: f32) -> Option<[Tensor<2>; 2]> {
    let shape @ [samples, _] = q.dims();
    let inputs = [q].into_iter().chain(operands).map(on_gpu).collect::<Option<_>>()?;
    let shapes = [[samples, 1], [samples, 1], shape].map(Shape::from);
    let [losses, errors, gradient] = each(enqueue("td_loss", inputs, shapes, move |gpu, inputs| {
        losses::td_loss(gpu, each(&inputs), shape, huber_delta).into()
    }));
    Some([function_of(q, Known { output: losses, gradient }), AnyTensor::from_gpu(errors).into_tensor()])
}

/// `[1]`, if all is on a GPU. The weights get no gradient.
pub(crate) fn weighted_mean(values: &Tensor<2>, weights: Option<&Tensor<2>>) -> Option<Tensor<1>> {
    let len = values.shape().num_elements();
    let inputs = [values].into_iter().chain(weights).map(on_gpu).collect::<Option<_>>()?;
    let [output, gradient] =
        each(enqueue("weighted_mean", inputs, [[1].into(), values.shape()], move |gpu, inputs| {
            losses::weighted_mean(gpu, &inputs[0], inputs.get(1), len).into()
        }));
    Some(function_of(values, Known { output, gradient }))
}

fn on_gpu(tensor: &Tensor<2>) -> Option<Queued> {
    AnyTensor::new(tensor.clone()).on_gpu()
}

/// An output that has been computed already. Each of its elements depends on one row of the input, and `gradient`, in
/// the input's shape, is its gradient by that row.
#[derive(Clone, Debug)]
struct Known {
    output: Queued,
    gradient: Queued,
}

fn function_of<const D: usize>(input: &Tensor<2>, known: Known) -> Tensor<D> {
    Tensor::from_dispatch(Dispatch::known_function(input.clone().into_dispatch(), known))
}

#[backend_extension(Autodiff, Cube)]
trait KnownOps: Backend {
    fn known_function(input: FloatTensor<Self>, known: Known) -> FloatTensor<Self>;
}

impl KnownOps for Cube {
    fn known_function(_: Queued, known: Known) -> Queued {
        known.output
    }
}

impl<C: CheckpointStrategy> KnownOps for Autodiff<Cube, C> {
    fn known_function(input: FloatTensor<Self>, Known { output, gradient }: Known) -> FloatTensor<Self> {
        match Backward::<Cube, 1>::prepare::<C>(KnownBackward, [input.node()]).compute_bound().stateful() {
            OpsKind::Tracked(node) => node.finish(gradient, output),
            OpsKind::UnTracked(node) => node.finish(output),
        }
    }
}

#[derive(Debug)]
struct KnownBackward;

impl Backward<Cube, 1> for KnownBackward {
    /// [`Known::gradient`]
    type State = Queued;

    fn backward(self, node: Ops<Queued, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let output_gradient = gradients.consume::<Cube>(&node.node);
        let [Some(parent)] = node.parents else { return };
        let shape = node.state.shape();
        let rows = output_gradient.shape().num_elements();
        let width = shape.num_elements() / rows.max(1);
        let [gradient] = each(enqueue("scale_rows", vec![node.state, output_gradient], [shape], move |gpu, inputs| {
            vec![losses::scale_rows(gpu, each(&inputs), [rows, width])]
        }));
        gradients.register::<Cube>(parent.id, gradient);
    }
}
