//! Finding a GPU that works. Without one, burn would panic on a thread of its own, or compute wrong numbers.

use std::error::Error;

use burn::tensor::Device;
use burn_std::config::{BurnConfig, RuntimeConfig};
use cubecl_environment::stream::{StreamPolicy, set_policy};
use cubecl_environment::sync::Arc;
use cudarc::driver::DriverError;
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
};
use cudarc::{driver, nvrtc};

use super::queue::gpu_of;
use super::stream::Stream;
use crate::cuda::probe;

/// Below this compute capability, CubeCL passes a pointer where our kernels take a struct.
const MIN_CAPABILITY: Version = Version { major: 7, minor: 0 };

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Version {
    major: i32,
    minor: i32,
}

impl std::fmt::Display for Version {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

/// The GPU with this number once it has run a kernel, or what is wrong.
pub(crate) fn open(index: usize) -> Result<Device, String> {
    let card = Card::find(index)?;
    if card.capability < MIN_CAPABILITY {
        return Err(format!("{card} is too old, since rlburn needs {MIN_CAPABILITY}"));
    }
    let toolkit = find_toolkit()?;
    // By default each thread has its own stream and memory pool, and rayon moves our work between threads.
    set_policy(StreamPolicy::Single);
    run_unfused().map_err(|cause| format!("burn's settings could not be changed: {cause}"))?;
    let device = Device::cuda(index);
    run_tiny_kernel(&device).map_err(|failure| explain(&failure.to_string(), &card, toolkit))?;
    Ok(device)
}

struct Card {
    name: String,
    capability: Version,
    /// The newest CUDA that its driver runs.
    driver: Version,
}

impl std::fmt::Display for Card {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the card ({}, of compute capability {})", self.name, self.capability)
    }
}

impl Card {
    fn find(index: usize) -> Result<Self, String> {
        // SAFETY: this loads NVIDIA's own library by its usual name, as burn is about to.
        if !unsafe { driver::sys::is_culib_present() } {
            return Err("this machine has no NVIDIA driver (libcuda was not found)".into());
        }
        let count = driver::result::init().and_then(|()| driver::result::device::get_count());
        let count = count.map_err(|error| format!("the NVIDIA driver found no usable GPU ({:?})", error.0))?;
        if index >= count as usize {
            return Err(format!("GPUs are numbered from 0, and the NVIDIA driver sees {count}"));
        }
        Self::describe(index as i32).map_err(|error| format!("the NVIDIA driver could not open it ({:?})", error.0))
    }

    fn describe(index: i32) -> Result<Self, DriverError> {
        let device = driver::result::device::get(index)?;
        let mut version = 0;
        // SAFETY: `device` is the driver's own, and `version` outlives the call. burn is about to retain this context
        // too, for as long as the process lives. That fails if the card is full, or is kept for another process.
        let [major, minor] = unsafe {
            driver::result::primary_ctx::retain(device)?;
            driver::sys::cuDriverGetVersion(&mut version).result()?;
            [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR]
                .map(|attribute| driver::result::device::get_attribute(device, attribute))
        };
        Ok(Self {
            name: driver::result::device::get_name(device)?,
            capability: Version { major: major?, minor: minor? },
            driver: Version { major: version / 1000, minor: version % 1000 / 10 },
        })
    }
}

/// The version of the toolkit's compiler.
fn find_toolkit() -> Result<Version, &'static str> {
    // SAFETY: this loads NVIDIA's own library by its usual name, as burn is about to.
    if !unsafe { nvrtc::sys::is_culib_present() } {
        return Err("CUDA's compiler (libnvrtc) was not found: add the CUDA toolkit's `lib64` to LD_LIBRARY_PATH");
    }
    if !cubecl::cuda::install::cuda_path().is_some_and(|toolkit| toolkit.join("include").is_dir()) {
        return Err("CUDA's headers were not found: set CUDA_PATH to the CUDA toolkit's folder");
    }
    let mut version = Version { major: 0, minor: 0 };
    // SAFETY: both numbers outlive the call.
    let status = unsafe { nvrtc::sys::nvrtcVersion(&mut version.major, &mut version.minor) };
    status.result().map(|()| version).map_err(|_| "CUDA's compiler (libnvrtc) does not tell its version")
}

fn run_tiny_kernel(device: &Device) -> Result<(), Box<dyn Error>> {
    let stream = Stream::current(&gpu_of(device).ok_or("burn does not take it for an NVIDIA GPU")?);
    let answer: f32 = bytemuck::pod_read_unaligned(&stream.client.read_one(probe::launch(stream))?[..size_of::<f32>()]);
    if answer == probe::ANSWER { Ok(()) } else { Err(format!("it gave {answer}, not {}", probe::ANSWER).into()) }
}

/// One line on why a kernel did not run, from CubeCL's pages.
fn explain(failure: &str, card: &Card, toolkit: Version) -> String {
    let driver = card.driver;
    if failure.contains("gpu-architecture") {
        format!("the CUDA toolkit, {toolkit}, cannot compile for {card}: install one that can")
    } else if failure.contains("cannot open source file") {
        "CUDA's headers are incomplete: set CUDA_PATH to the folder of a whole CUDA toolkit".into()
    } else if toolkit > driver {
        format!("the CUDA toolkit, {toolkit}, is newer than the driver, which runs up to {driver}: change either")
    } else {
        let words = failure.split_whitespace().take_while(|word| !word.starts_with("[Source]")).take(60);
        format!("{card} did not run a tiny kernel: {}", Vec::from_iter(words).join(" "))
    }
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
