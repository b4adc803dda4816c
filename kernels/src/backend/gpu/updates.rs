//! Passes over many tensors at once, which change them in place where nothing else holds them.

use std::slice;

use burn::backend::TensorMetadata;
use cubecl::server::Handle;

use super::queue::{Queued, each, enqueue};
use super::stream::Stream;
use crate::AnyTensor;
use crate::cuda::kernel::Gpu;
use crate::cuda::updates::{self, Operands};

/// `[1]`: the L2 norm of all these tensors together.
pub(crate) fn global_norm(tensors: Vec<Queued>) -> Queued {
    let lens = Vec::from_iter(tensors.iter().map(|tensor| tensor.shape().num_elements()));
    let [norm] = each(enqueue("global_norm", tensors, [[1].into()], move |gpu, inputs| {
        let operands = inputs.iter().zip(lens).map(|(read, len)| Operands { len, read, changed: &[] });
        vec![updates::global_norm(gpu, &Vec::from_iter(operands))]
    }));
    norm
}

/// One tensor in a pass, with all that has its shape.
pub(crate) struct Change<'a> {
    pub(crate) read: &'a AnyTensor,
    pub(crate) changed: Vec<&'a mut AnyTensor>,
}

/// Queues a `pass`, which is also given the memory of `shared`. There must be at least one tensor, each with as many
/// that are changed, and all must be on one GPU.
pub(crate) fn change(
    tensors: Vec<Change<'_>>,
    shared: &[&AnyTensor],
    pass: impl FnOnce(&Stream, &[Operands<Handle>], &[Handle]) + Send + 'static,
) {
    let inside = |tensor: &AnyTensor| tensor.on_gpu().expect("a step's tensors are on one device");
    let lens = Vec::from_iter(tensors.iter().map(|tensor| tensor.read.0.shape().num_elements()));
    let per_tensor = tensors[0].changed.len();
    let placeholder = tensors[0].read;
    let mut inputs = Vec::from_iter(tensors.iter().map(|tensor| tensor.read).chain(shared.iter().copied()).map(inside));
    let reads = inputs.len();

    // Their owners let go of them meanwhile, or they would count as shared.
    let mut owners = Vec::from_iter(tensors.into_iter().flat_map(|tensor| tensor.changed));
    inputs.extend(owners.iter_mut().map(|owner| inside(&std::mem::replace(*owner, placeholder.clone()))));
    let shapes = Vec::from_iter(inputs[reads..].iter().map(TensorMetadata::shape));
    let results = enqueue("change", inputs, shapes, move |gpu, mut inputs| {
        let mut changed = inputs.split_off(reads);
        let lens_of_changed = lens.iter().flat_map(|&len| std::iter::repeat_n(len, per_tensor));
        copy_those_shared(gpu, changed.iter_mut().zip(lens_of_changed));
        let (read, shared) = inputs.split_at(lens.len());
        let operands = lens.iter().zip(read).zip(changed.chunks(per_tensor));
        let operands = operands.map(|((&len, read), changed)| Operands { len, read, changed });
        pass(gpu, &Vec::from_iter(operands), shared);
        changed
    });
    owners.into_iter().zip(results).for_each(|(owner, result)| *owner = AnyTensor::from_gpu(result));
}

/// Replaces each buffer that something else holds too by a copy of its `len` floats, in one launch.
fn copy_those_shared<'a>(gpu: &Stream, buffers: impl Iterator<Item = (&'a mut Handle, usize)>) {
    let shared = buffers.filter(|(buffer, _)| !buffer.can_mut());
    let copies = Vec::from_iter(shared.map(|(buffer, len)| (std::mem::replace(buffer, gpu.floats(len)), buffer, len)));
    let operands =
        copies.iter().map(|(read, copy, len)| Operands { len: *len, read, changed: slice::from_ref(&**copy) });
    updates::blend(gpu, &Vec::from_iter(operands), 1.0);
}
