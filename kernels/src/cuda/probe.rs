//! Finding a GPU. Without one, burn would panic on a thread of its own at the first tensor.

use burn::tensor::Device;
use burn_std::config::{BurnConfig, RuntimeConfig};
use cubecl_environment::stream::{StreamPolicy, set_policy};
use cubecl_environment::sync::Arc;
use cudarc::{driver, nvrtc};

/// The GPU with this number, or what is missing.
pub(crate) fn open(index: usize) -> Result<Device, String> {
    // SAFETY: these load NVIDIA's own libraries by their usual names, as burn is about to.
    let (has_driver, has_compiler) = unsafe { (driver::sys::is_culib_present(), nvrtc::sys::is_culib_present()) };
    if !has_driver {
        return Err("this machine has no NVIDIA driver (libcuda was not found)".into());
    }
    let count = driver::result::init().and_then(|()| driver::result::device::get_count());
    let count = count.map_err(|error| format!("the NVIDIA driver found no usable GPU ({:?})", error.0))?;
    if index >= count as usize {
        return Err(format!("GPUs are numbered from 0, and the NVIDIA driver sees {count}"));
    }
    if !has_compiler {
        return Err(
            "CUDA's compiler (libnvrtc) was not found: add the CUDA toolkit's `lib64` to LD_LIBRARY_PATH".into()
        );
    }
    if !cubecl::cuda::install::cuda_path().is_some_and(|toolkit| toolkit.join("include").is_dir()) {
        return Err("CUDA's headers were not found: set CUDA_PATH to the CUDA toolkit's folder".into());
    }
    // By default each thread has its own stream and memory pool, and rayon moves our work between threads.
    set_policy(StreamPolicy::Single);
    run_unfused().map_err(|cause| format!("burn's settings could not be changed: {cause}"))?;
    Ok(Device::cuda(index))
}

/// burn's search for operations to fuse panics on some losses, PPO's among them. Our kernels fuse what takes the time.
///
/// The cargo feature `fusion` stays on, since it changes the type of burn's tensors and any other crate may turn it on.
fn run_unfused() -> serde_json::Result<()> {
    let mut config = serde_json::to_value(&*BurnConfig::get())?;
    config["fusion"]["beam_search"]["max_explorations"] = 0.into();
    *BurnConfig::storage().lock() = Some(Arc::new(serde_json::from_value(config)?));
    Ok(())
}
