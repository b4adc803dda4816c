//! Putting our kernels into burn's queue of operations.

use std::fmt::Write;

use burn::backend::fusion::custom::{CustomOpIr, HandleContainer, OperationFn, OperationIr, StreamId, TensorIr};
use burn::backend::tensor::FloatTensor;
use burn::backend::{BackendTensor, DispatchTensor, DispatchTensorKind, TensorMetadata};
use burn::tensor::{DType, Shape};
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{Cube, CubeBackend, CubeDevice};
use cubecl::ir::attributes::BufferIOAttr;
use cubecl::ir::metadata::Info;
use cubecl::ir::{ElemType, UIntKind};
use cubecl::prelude::{
    AddressType, CubeCount, CubeDim, ExecutionMode, KernelDefinition, KernelId, KernelMetadata, KernelSettings, Scope,
};
use cubecl::server::{KernelArguments, MetadataBindingInfo};
use cubecl::{CubeKernel, PrecompiledSource};

/// The threads in a block of any of our kernels.
pub(super) const THREADS: usize = 256;

/// A tensor on a GPU, whose values may still be waiting in the queue.
pub(crate) type Queued = FloatTensor<Cube>;

/// The inside of a tensor that has no gradient, if it is on an NVIDIA GPU.
pub(crate) fn queued(tensor: &DispatchTensor) -> Option<&Queued> {
    match &tensor.kind {
        DispatchTensorKind::Cube(BackendTensor::Float(inner) | BackendTensor::Int(inner)) => {
            matches!(inner.device(), CubeDevice::Cuda(_)).then_some(inner)
        }
        _ => None,
    }
}

/// Queues `work`, which is given the inputs and room for f32 outputs of these shapes, all in row-major order.
pub(super) fn enqueue<const N: usize>(
    name: &'static str,
    inputs: Vec<Queued>,
    shapes: [Shape; N],
    work: impl Fn(&[CubeTensor], &[CubeTensor; N]) + Send + Sync + 'static,
) -> [Queued; N] {
    let client = inputs[0].client.clone();
    let inputs: Vec<_> = inputs.into_iter().map(Queued::into_ir).collect();
    let outputs = shapes.map(|shape| TensorIr::uninit(client.create_empty_handle(), shape, DType::F32));
    let description = OperationIr::Custom(CustomOpIr::new(name, &inputs, &outputs));
    let operation = OperationFn(move |handles: &mut HandleContainer<_>| {
        let resolve = |input: &TensorIr| match input.dtype {
            DType::F32 => handles.get_float_tensor::<CubeBackend>(input),
            _ => handles.get_int_tensor::<CubeBackend>(input),
        };
        let inputs: Vec<_> = inputs.iter().map(resolve).map(into_contiguous).collect();
        let results = outputs.each_ref().map(|output| empty(&inputs[0], output.shape.clone()));
        work(&inputs, &results);
        for (output, result) in outputs.iter().zip(results) {
            handles.register_float_tensor::<CubeBackend>(&output.id, result);
        }
        Ok(())
    });
    let mut results = client.register(StreamId::current(), description, operation).into_iter();
    std::array::from_fn(|_| results.next().expect("there is a tensor for each shape"))
}

/// Room for floats on the device of `beside`.
pub(super) fn empty(beside: &CubeTensor, shape: Shape) -> CubeTensor {
    let memory = beside.client.empty(shape.num_elements().max(1) * size_of::<f32>());
    CubeTensor::new_contiguous(beside.client.clone(), beside.device.clone(), shape, memory, DType::F32)
}

/// One function of our CUDA sources. It is compiled when it is first launched with these constants.
#[derive(Clone, Debug)]
pub(super) struct Kernel {
    pub(super) entry: &'static str,
    pub(super) source: &'static str,
    pub(super) constants: Vec<(&'static str, usize)>,
}

impl Kernel {
    /// Its parameters are the pointers to what it `reads` and `writes`, and then a struct of these `words`.
    pub(super) fn launch(self, blocks: [usize; 2], reads: &[CubeTensor], writes: &[CubeTensor], words: &[u32]) {
        if blocks.contains(&0) {
            return;
        }
        let mut data = vec![0; words.len().div_ceil(2)];
        bytemuck::cast_slice_mut(&mut data)[..words.len()].copy_from_slice(words);
        let info = MetadataBindingInfo { dynamic_metadata_offset: data.len(), data };
        let mut arguments = KernelArguments::new().with_info(info);
        for (tensors, access) in [(reads, BufferIOAttr::ReadOnly), (writes, BufferIOAttr::WriteOnly)] {
            for tensor in tensors {
                arguments = arguments.with_buffer_io(tensor.handle.clone().binding(), access);
            }
        }
        reads[0].client.launch(Box::new(self), CubeCount::Static(word(blocks[0]), word(blocks[1]), 1), arguments);
    }
}

/// A size, as a kernel takes it.
pub(super) fn word(size: usize) -> u32 {
    i32::try_from(size).expect("a size on a GPU must be below 2³¹") as u32
}

impl KernelMetadata for Kernel {
    fn id(&self) -> KernelId {
        let sizes: Vec<usize> = self.constants.iter().map(|&(_, size)| size).collect();
        KernelId::new::<Self>().info((self.entry, sizes)).cube_dim(CubeDim::new_1d(THREADS as u32).0)
    }

    fn address_type(&self) -> ElemType {
        UIntKind::U32.into()
    }
}

impl CubeKernel for Kernel {
    /// Empty, since the source takes its place.
    fn define(&self) -> KernelDefinition {
        let settings = KernelSettings::new(CubeDim::new_1d(THREADS as u32).0, ExecutionMode::Checked, AddressType::U32);
        KernelDefinition { body: Scope::root(settings.clone()), settings, info: Info::default() }
    }

    fn source(&self) -> Option<PrecompiledSource> {
        let mut source = format!("#define ENTRY_{}\n", self.entry);
        source += "#define KERNEL extern \"C\" __global__ void __launch_bounds__(THREADS)\n";
        for (name, size) in self.constants.iter().chain(&[("THREADS", THREADS)]) {
            writeln!(source, "constexpr int {name} = {size};").ok()?;
        }
        Some(PrecompiledSource { source: source + self.source, entrypoint_name: self.entry.into(), lang: "cuda" })
    }
}
