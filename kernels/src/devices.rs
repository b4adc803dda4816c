//! Devices by name, and the order of their work.

use burn::tensor::Device;

use crate::Simd;
#[cfg(feature = "cuda")]
use crate::backend::gpu::{gpu_of, open as gpu, stream::on_acting_stream};
use crate::backend::is_host;

const NAMES: [&str; 3] = ["cpu", "ndarray", "cuda"];

/// Why a device cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DeviceError(pub(crate) String);

/// The device with this name: `cpu` (burn's Flex backend), `ndarray`, `cuda` or `cuda:N`. There is no fallback.
pub fn device(name: &str) -> Result<Device, DeviceError> {
    Simd::from_environment().map_err(DeviceError)?;
    let typed = name.to_lowercase();
    match typed.as_str() {
        "cpu" => Ok(Device::flex()),
        #[cfg(feature = "ndarray")]
        #[allow(deprecated)]
        "ndarray" => Ok(Device::ndarray()),
        #[cfg(not(feature = "ndarray"))]
        "ndarray" => Err(DeviceError("the device `ndarray` needs a build with the cargo feature `ndarray`".into())),
        _ if typed == "cuda" || typed.starts_with("cuda:") => {
            let index = typed.strip_prefix("cuda:").map_or(Ok(0), str::parse);
            let index = index.map_err(|_| "a GPU's number must follow the colon, as in `cuda:1`".to_string());
            index.and_then(gpu).map_err(|cause| DeviceError(format!("the device `{name}` is not available: {cause}")))
        }
        _ => {
            let is_gpu = ["gpu", "nvidia", "cuda"].iter().any(|word| typed.starts_with(word));
            // One letter also tells `cpu` from `gpu` and `tpu`, which are no slips.
            let is_near =
                |known: &&str| typed.starts_with(&known[..1]) && strsim::damerau_levenshtein(&typed, known) <= 2;
            let hint = match NAMES.into_iter().find(is_near) {
                _ if is_gpu => "; an NVIDIA GPU is `cuda` or `cuda:N`".into(),
                Some(nearest) => format!("; the nearest is `{nearest}`"),
                None => String::new(),
            };
            Err(DeviceError(format!("unknown device `{name}`{hint} (choose from {})", NAMES.join(", "))))
        }
    }
}

/// Whether it is an NVIDIA GPU.
#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
pub fn is_gpu(device: &Device) -> bool {
    #[cfg(feature = "cuda")]
    if gpu_of(device).is_some() {
        return true;
    }
    false
}

/// Whether layers have kernels of ours on this device.
pub(crate) fn has_kernels(device: &Device) -> bool {
    is_host(device) || is_gpu(device)
}

/// Has a GPU run what `work` gives it on a second stream, so that it need not wait for other threads' work.
#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
pub fn beside_other_work<T>(device: &Device, work: impl FnOnce() -> T) -> T {
    #[cfg(feature = "cuda")]
    if let Some(gpu) = gpu_of(device) {
        return on_acting_stream(&gpu, work);
    }
    work()
}

/// As [`beside_other_work`], for work that reads what the first stream changes: it starts once that stream is done, and
/// is done before this returns.
pub fn after_queued_work(device: &Device, work: impl FnOnce()) -> Result<(), DeviceError> {
    let wait = || device.sync().map_err(|cause| DeviceError(format!("the device failed: {cause}")));
    wait()?;
    beside_other_work(device, || {
        work();
        wait()
    })
}

#[cfg(not(feature = "cuda"))]
fn gpu(_: usize) -> Result<Device, String> {
    Err("this build has no CUDA support, which is the cargo feature `cuda`".into())
}
