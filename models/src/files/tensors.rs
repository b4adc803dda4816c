//! From a file to named tensors of f32.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use pytorch_reader::{DType, PytorchReader};
use safetensors::{Dtype, SafeTensors};

use crate::burn::tensor::{bf16, f16};
use crate::{Entry, StateDict};

/// The largest file that is read, and the most that its tensors may take once they are f32.
const MOST_BYTES: u64 = 2 << 30;

/// The floating-point tensors, sorted by key, and a safetensors file's metadata. The error says what is wrong with it.
pub(super) fn read(path: &Path) -> Result<(StateDict, HashMap<String, String>), String> {
    let (mut start, unreadable) = (Vec::new(), |cause: std::io::Error| cause.to_string());
    File::open(path).and_then(|file| file.take(9).read_to_end(&mut start)).map_err(unreadable)?;
    check_size(fs::metadata(path).map_err(unreadable)?.len())?;
    // The JSON header of a safetensors file follows its length.
    let (mut entries, metadata) = match start.get(8) {
        Some(b'{') => read_safetensors(&fs::read(path).map_err(unreadable)?)?,
        _ => (read_pytorch(path)?, HashMap::new()),
    };
    if entries.is_empty() {
        return Err("it holds no tensors of floats".into());
    }
    entries.sort_by(|one, other| one.key.cmp(&other.key));
    Ok((StateDict { entries }, metadata))
}

fn check_size(bytes: u64) -> Result<(), String> {
    if bytes > MOST_BYTES {
        Err(format!("it takes {bytes} bytes, and weights may take up to {MOST_BYTES}"))
    } else {
        Ok(())
    }
}

fn read_safetensors(bytes: &[u8]) -> Result<(Vec<Entry>, HashMap<String, String>), String> {
    let damaged = |cause| format!("this is not a whole safetensors file ({cause})");
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let mut entries = Vec::new();
    for (key, view) in SafeTensors::deserialize(bytes).map_err(damaged)?.iter() {
        let dtype = match view.dtype() {
            Dtype::F64 => DType::F64,
            Dtype::F32 => DType::F32,
            Dtype::F16 => DType::F16,
            Dtype::BF16 => DType::BF16,
            _ => continue,
        };
        entries.extend(floats(dtype, view.data()).map(|values| Entry {
            key: key.into(),
            shape: view.shape().into(),
            values,
        }));
    }
    Ok((entries, header.metadata().clone().unwrap_or_default()))
}

fn read_pytorch(path: &Path) -> Result<Vec<Entry>, String> {
    let reader = PytorchReader::new(path).map_err(|cause| {
        let unzip =
            if path.extension() == Some("zip".as_ref()) { "; of an SB3 archive, unzip `policy.pth`" } else { "" };
        format!("this is not a whole PyTorch or safetensors file ({cause}){unzip}")
    })?;
    let is_wanted = |tensor: &pytorch_reader::Tensor| !tensor.name.contains("optimizer");
    let tensors: Vec<_> = reader.into_tensors().into_values().filter(is_wanted).collect();
    // A view can be far larger than the storage behind it.
    check_size(tensors.iter().map(|tensor| 4 * tensor.num_elements() as u64).sum())?;
    let mut entries = Vec::new();
    for tensor in tensors {
        let values = floats(tensor.dtype(), &tensor.read().map_err(|cause| format!("it is damaged ({cause})"))?);
        entries.extend(values.map(|values| Entry { shape: tensor.shape().into(), key: tensor.name, values }));
    }
    Ok(entries)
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
