//! Builds the emulator from its makers' source package, and lists the package's ROMs for embedding.

mod source;

use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() {
    println!("cargo::rerun-if-changed=shim");
    println!("cargo::rerun-if-env-changed=ALE_SDIST");
    if let Err(error) = build() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn build() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("run this through cargo")?);
    // docs.rs sets it to 1. `scripts/build-cuda` gives it another value, to skip only CubeCL's download.
    if env::var("DOCS_RS").is_ok_and(|value| value == "1") {
        return Ok(fs::write(out.join("roms.rs"), "&[]")?);
    }
    let compiler = compiler(&out)?;
    let sources = source::unpack(&out)?.join("src");
    patch_decimal_subtraction(&sources)?;
    compile(compiler, &sources, &out)?;
    list_roms(&sources.join("ale/python/roms"), &out)
}

/// A C++ compiler that is known to work, so that a missing one is reported before anything is downloaded.
fn compiler(out: &Path) -> Result<cc::Build> {
    let mut compiler = cc::Build::new();
    // The shim reads private fields, to save what ALE's own snapshot leaves out.
    compiler.cpp(true).std("c++17").flag("-fno-access-control").define("NDEBUG", None);
    // A snapshot may hold any score or clock, and arithmetic on them must stay defined.
    compiler.flag("-fwrapv");
    compiler.opt_level(3).debug(false).warnings(false);
    // Nothing outside can replace ALE's functions, so they may be inlined; the memory bus is, even into the huge switch
    // that interprets instructions.
    for flag in ["-fvisibility=hidden", "--param=large-function-growth=1000", "--param=inline-unit-growth=200"] {
        compiler.flag_if_supported(flag);
    }
    let probe = out.join("probe.cpp");
    fs::write(&probe, "#include <filesystem>\n")?;
    compiler.clone().file(probe).try_compile_intermediates().map_err(|cause| {
        format!(
            "The Atari emulator needs GCC or Clang with C++17. Install one (Debian, Ubuntu: `apt install g++`; macOS: \
             `xcode-select --install`), or name yours in the variable CXX.\n{cause}"
        )
    })?;
    Ok(compiler)
}

/// With digits above 9, ALE's subtraction indexes a table's second row from as low as −66, and so reads the first row.
/// Indexing the whole table gives the same byte, within bounds.
fn patch_decimal_subtraction(sources: &Path) -> Result<()> {
    let path = sources.join("ale/emucore/M6502Low.ins");
    let within_bounds = "reinterpret_cast<const uint8_t*>(&ourBCDTable)[256 + difference]";
    let patched = fs::read_to_string(&path)?.replace("ourBCDTable[1][difference]", within_bounds);
    Ok(fs::write(path, patched)?)
}

fn compile(mut compiler: cc::Build, sources: &Path, out: &Path) -> Result<()> {
    let ale = sources.join("ale");
    let mut header = fs::read_to_string(ale.join("version.hpp.in"))?;
    let parts = ["_MAJOR", "_MINOR", "_PATCH"].into_iter().zip(source::VERSION.split('.'));
    for (suffix, value) in parts.chain([("", source::VERSION), ("_GIT_SHA", "sdist")]) {
        header = header.replace(&format!("@ALE_VERSION{suffix}@"), value);
    }
    fs::write(out.join("version.hpp"), header)?;

    // Two large translation units build far faster than 170 small ones, and inline across files. One file stays apart:
    // its header closes namespaces outside the include guard.
    let apart = ale.join("emucore/NullDev.cxx");
    // `shim/replacements.hpp` stands in for these.
    let replaced =
        ["phosphor_blend.cpp", "stella_environment_wrapper.cpp"].map(|name| ale.join("environment").join(name));
    // The shim ends the console's unit, since its processor calls the chips.
    let units = [
        ("console", &["emucore"][..], "#include \"shim/emulator.cpp\"\n"),
        ("games", &["", "common", "environment", "games", "games/supported"], ""),
    ];
    for (unit, folders, ending) in units {
        let mut includes = String::new();
        for folder in folders {
            for file in files(&ale.join(folder), &["cpp", "cxx"])?
                .iter()
                .filter(|&file| *file != apart && !replaced.contains(file))
            {
                includes += &format!("#include \"{}\"\n", file.strip_prefix(sources)?.display());
            }
        }
        let path = out.join(format!("{unit}.cpp"));
        fs::write(&path, includes + ending)?;
        compiler.file(path);
    }
    compiler.includes(env::var_os("DEP_Z_INCLUDE")).include(sources).include(out).include(".");
    Ok(compiler.file(apart).try_compile("ale")?)
}

fn list_roms(folder: &Path, out: &Path) -> Result<()> {
    let entry = |rom: &PathBuf| format!("({:?}, include_bytes!({rom:?})),\n", rom.file_stem().unwrap_or_default());
    let entries: String = files(folder, &["bin"])?.iter().map(entry).collect();
    Ok(fs::write(out.join("roms.rs"), format!("&[\n{entries}]"))?)
}

/// The folder's files with one of these extensions, sorted.
fn files(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| extensions.iter().any(|extension| file.extension() == Some(extension.as_ref())));
    files.sort();
    Ok(files)
}
