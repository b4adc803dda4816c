//! Devices, by name.

use burn::tensor::Device;

use crate::Simd;

const NAMES: [&str; 3] = ["cpu", "ndarray", "cuda"];

/// Why a device cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DeviceError(pub(crate) String);

/// The device with this name: `cpu` (burn's Flex backend) or `ndarray`. There is no fallback.
pub fn device(name: &str) -> Result<Device, DeviceError> {
    Simd::from_environment()?;
    let typed = name.to_lowercase();
    match typed.as_str() {
        "cpu" => Ok(Device::flex()),
        #[cfg(feature = "ndarray")]
        #[allow(deprecated)]
        "ndarray" => Ok(Device::ndarray()),
        #[cfg(not(feature = "ndarray"))]
        "ndarray" => Err(DeviceError("the device `ndarray` needs a build with the cargo feature `ndarray`".into())),
        _ if typed == "cuda" || typed.starts_with("cuda:") => {
            Err(DeviceError(format!("the device `{name}` is not available: this build has no CUDA support; use `cpu`")))
        }
        _ => {
            let nearest = NAMES.iter().min_by_key(|known| strsim::damerau_levenshtein(&typed, known)).unwrap_or(&"cpu");
            let known = NAMES.join(", ");
            Err(DeviceError(format!("unknown device `{name}`; the nearest is `{nearest}` (choose from {known})")))
        }
    }
}
