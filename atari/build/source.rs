//! Getting `ale-py`'s source package: from `ALE_SDIST`, from the user's cache, or with pip.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

use crate::Result;

pub(crate) const VERSION: &str = "0.12.1";
const SHA256: &str = "c503d574c5983e1063b451201ccb779d935919c0f6bf116fb0f4f8aa4c86d249";
/// pip will not download a source package without asking its build backend for the metadata.
const BUILD_BACKEND: &str = "scikit-build-core==1.2.1";

/// Unpacks the checked package under `out`, and gives its root.
pub(crate) fn unpack(out: &Path) -> Result<PathBuf> {
    let archive = match env::var_os("ALE_SDIST") {
        Some(path) => read_checked(Path::new(&path)).map_err(|cause| {
            format!("ALE_SDIST must be the absolute path of {}, but {} {cause}", file_name(), path.display())
        })?,
        None => cached_or_downloaded(out)?,
    };
    tar::Archive::new(flate2::read::GzDecoder::new(&archive[..])).unpack(out)?;
    Ok(out.join(format!("ale_py-{VERSION}")))
}

fn file_name() -> String {
    format!("ale_py-{VERSION}.tar.gz")
}

fn read_checked(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path).map_err(|cause| format!("cannot be read: {cause}"))?;
    match format!("{:x}", Sha256::digest(&bytes)) {
        digest if digest == SHA256 => Ok(bytes),
        digest => Err(format!("has the SHA-256 {digest}, not {SHA256}").into()),
    }
}

fn cached_or_downloaded(out: &Path) -> Result<Vec<u8>> {
    let cache = dirs::cache_dir().map(|cache| cache.join("rlburn"));
    let cache = cache.filter(|cache| fs::create_dir_all(cache).is_ok()).unwrap_or_else(|| out.into());
    let cached = cache.join(file_name());
    if let Ok(bytes) = read_checked(&cached) {
        return Ok(bytes);
    }
    let folder = tempfile::tempdir_in(&cache)?;
    download(folder.path())?;
    let downloaded = folder.path().join(file_name());
    let bytes = read_checked(&downloaded).map_err(|cause| format!("The downloaded {} {cause}", file_name()))?;
    fs::rename(downloaded, cached)?;
    Ok(bytes)
}

fn download(folder: &Path) -> Result<()> {
    let offline = format!("Or get {} on another machine, and set ALE_SDIST to its absolute path.", file_name());
    let python = || Command::new("python3");
    let check = "import sys, pip; sys.exit(None if sys.version_info >= (3, 10) else 'This is Python ' + sys.version)";
    run(python().args(["-c", check])).map_err(|cause| {
        format!(
            "The Atari emulator's source is fetched with pip, so `python3` must be Python 3.10 or later, with pip. \
             Install it (Debian, Ubuntu: `apt install python3-pip`).\n{offline}\n{cause}"
        )
    })?;

    let backend = folder.join("backend");
    let mut install = python();
    install.args(["-m", "pip", "install", "--quiet", BUILD_BACKEND, "--target"]).arg(&backend);
    let mut fetch = python();
    fetch.env("PYTHONPATH", &backend).env("SKBUILD_WHEEL_CMAKE", "false");
    fetch.args(["-m", "pip", "download", "--quiet", "--no-deps", "--no-build-isolation", "--no-binary", "ale-py"]);
    fetch.arg(format!("ale-py=={VERSION}")).arg("--dest").arg(folder);
    run(&mut install).and_then(|()| run(&mut fetch)).map_err(|cause| {
        let advice = "Check the network, and pip's proxy and index settings.";
        format!("pip could not download the Atari emulator's source. {advice}\n{offline}\n{cause}").into()
    })
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.output().map_err(|cause| format!("python3: {cause}"))?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}
