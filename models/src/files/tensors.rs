//! From a file to named tensors of f32.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use pytorch_reader::{DType, PytorchError, PytorchReader};
use safetensors::{Dtype, SafeTensors};

use crate::burn::tensor::{bf16, f16};
use crate::{Entry, StateDict};

/// The largest file that is read, and the most that its tensors may take once they are f32.
const MAX_BYTES: u64 = 2 << 30;

/// What a file holds.
#[derive(Default)]
pub(super) struct Contents {
    /// The floating-point tensors, sorted by key.
    pub(super) tensors: StateDict,
    /// The keys of the other tensors, sorted.
    pub(super) other_keys: Vec<String>,
    /// A safetensors file's metadata.
    pub(super) metadata: HashMap<String, String>,
}

impl Contents {
    /// Adds a tensor, which has `values` if it is of floats.
    fn push(&mut self, key: &str, shape: &[usize], values: Option<Vec<f32>>) {
        match values {
            Some(values) => self.tensors.entries.push(Entry { key: key.into(), shape: shape.into(), values }),
            None => self.other_keys.push(key.into()),
        }
    }
}

/// The error says what is wrong with the file.
pub(super) fn read(path: &Path) -> Result<Contents, String> {
    let unreadable = |cause: io::Error| match cause.kind() {
        io::ErrorKind::NotFound => "the file is missing".into(),
        _ => cause.to_string(),
    };
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(9).read_to_end(&mut start)).map_err(unreadable)?;
    check_size(fs::metadata(path).map_err(unreadable)?.len())?;
    // The JSON header of a safetensors file follows its length.
    let mut contents = match start.get(8) {
        Some(b'{') => read_safetensors(&fs::read(path).map_err(unreadable)?)?,
        _ => read_pytorch(path)?,
    };
    if contents.tensors.entries.is_empty() {
        return Err("it holds no tensors of floats".into());
    }
    contents.tensors.entries.sort_by(|one, other| one.key.cmp(&other.key));
    contents.other_keys.sort();
    Ok(contents)
}

fn check_size(bytes: u64) -> Result<(), String> {
    if bytes > MAX_BYTES {
        Err(format!("it takes {bytes} bytes, and weights may take up to {MAX_BYTES}"))
    } else {
        Ok(())
    }
}

fn read_safetensors(bytes: &[u8]) -> Result<Contents, String> {
    let damaged = |cause| format!("this is not a whole safetensors file ({cause})");
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let mut contents = Contents { metadata: header.metadata().clone().unwrap_or_default(), ..Contents::default() };
    for (key, view) in SafeTensors::deserialize(bytes).map_err(damaged)?.iter() {
        let dtype = match view.dtype() {
            Dtype::F64 => Some(DType::F64),
            Dtype::F32 => Some(DType::F32),
            Dtype::F16 => Some(DType::F16),
            Dtype::BF16 => Some(DType::BF16),
            _ => None,
        };
        contents.push(key, view.shape(), dtype.and_then(|dtype| floats(dtype, view.data())));
    }
    Ok(contents)
}

fn read_pytorch(path: &Path) -> Result<Contents, String> {
    let reader = PytorchReader::new(path).map_err(|cause| {
        if matches!(&cause, PytorchError::InvalidFormat(problem) if problem.starts_with("Expected a dictionary")) {
            return format!("it holds no state dict, so save a Q-network's by itself ({cause})");
        }
        let is_zip = path.extension() == Some("zip".as_ref());
        let archives = if is_zip { "; a whole archive of Stable-Baselines3's opens with `rlburn::load`" } else { "" };
        format!("this is not a whole PyTorch or safetensors file ({cause}){archives}")
    })?;
    let is_wanted = |tensor: &pytorch_reader::Tensor| !tensor.name.contains("optimizer");
    let tensors: Vec<_> = reader.into_tensors().into_values().filter(is_wanted).collect();
    // A view can be far larger than the storage behind it.
    check_size(tensors.iter().map(|tensor| 4 * tensor.num_elements() as u64).sum())?;
    let mut contents = Contents::default();
    for tensor in tensors {
        let values = floats(tensor.dtype(), &tensor.read().map_err(|cause| format!("it is damaged ({cause})"))?);
        contents.push(&tensor.name, tensor.shape(), values);
    }
    Ok(contents)
}

fn floats(dtype: DType, bytes: &[u8]) -> Option<Vec<f32>> {
    fn each<const N: usize>(bytes: &[u8], convert: impl Fn([u8; N]) -> f32) -> Option<Vec<f32>> {
        Some(bytes.as_chunks().0.iter().copied().map(convert).collect())
    }
    match dtype {
        DType::F64 => each(bytes, |bytes| f64::from_le_bytes(bytes) as f32),
        DType::F32 => each(bytes, f32::from_le_bytes),
        DType::F16 => each(bytes, |bytes| f16::from_le_bytes(bytes).to_f32()),
        DType::BF16 => each(bytes, |bytes| bf16::from_le_bytes(bytes).to_f32()),
        _ => None,
    }
}
