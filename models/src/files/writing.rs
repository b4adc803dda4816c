//! Weights as the bytes of a file.

use rlburn_core::{Error, Result};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::metadata;
use crate::{Entry, Weights};

impl Weights {
    /// The bytes of a safetensors file, with a checksum. Equal weights give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let failed =
            |cause: &dyn std::fmt::Display| Error::Failed(format!("the weights could not be written: {cause}"));
        let metadata = metadata::write(self).map_err(|cause| failed(&cause))?;
        let mut views = Vec::new();
        for Entry { key, shape, values } in &self.tensors.entries {
            let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
            views.push((key, view.map_err(|cause| failed(&cause))?));
        }
        safetensors::serialize(views, Some(metadata)).map_err(|cause| failed(&cause))
    }
}
