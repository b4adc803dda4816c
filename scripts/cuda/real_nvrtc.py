"""Compiling kernels with NVIDIA's own NVRTC, which needs no GPU. It is installed from PyPI on first use."""

import ctypes
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stand_in import CACHE, CORES, Failure

VERSION = "13.0"
PACKAGES = ["nvidia-cuda-nvrtc", "nvidia-cuda-runtime", "nvidia-cuda-crt", "nvidia-cuda-cccl"]

# burn writes its kernels for the card that the stand-in passes for. Ours must suit the oldest and the newest too.
ARCHITECTURES_OF_BURN = ["sm_90a"]
ARCHITECTURES_OF_OURS = ["sm_75", "sm_90a", "sm_120a"]


class Nvrtc:
    """The library, and a note of each kernel that it has accepted before."""

    def __init__(self) -> None:
        folder = CACHE / f"nvrtc-{VERSION}"
        self.accepted = folder / "accepted"
        if not self.accepted.exists():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
            subprocess.run([*pip, f"--target={folder}", *(f"{name}=={VERSION}.*" for name in PACKAGES)], check=True)
            self.accepted.mkdir()
        self.toolkit = folder / "nvidia" / "cu13"
        # The compiler looks for this one by name.
        ctypes.CDLL(str(self.toolkit / "lib" / f"libnvrtc-builtins.so.{VERSION}"))
        self.library = ctypes.CDLL(str(self.toolkit / "lib" / "libnvrtc.so.13"))

    def compile(self, source: Path) -> None:
        """Compile a kernel down to machine code, with CubeCL's options. Its file is named by its contents."""
        if (self.accepted / source.name).exists():
            return
        text = source.read_bytes()
        for architecture in ARCHITECTURES_OF_OURS if text.startswith(b"#define ENTRY_") else ARCHITECTURES_OF_BURN:
            includes = [f"--include-path={self.toolkit / folder}" for folder in ["include", "include/cccl"]]
            options = [option.encode() for option in [f"--gpu-architecture={architecture}", "-lineinfo", *includes]]
            program = ctypes.c_void_p()
            self.library.nvrtcCreateProgram(ctypes.byref(program), text, source.name.encode(), 0, None, None)
            if self.library.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)):
                raise Failure(f"NVRTC refuses {source} for {architecture}:\n{self.log_of(program)}")
            self.library.nvrtcDestroyProgram(ctypes.byref(program))
        (self.accepted / source.name).touch()

    def log_of(self, program: ctypes.c_void_p) -> str:
        size = ctypes.c_size_t()
        self.library.nvrtcGetProgramLogSize(program, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value)
        self.library.nvrtcGetProgramLog(program, log)
        return log.value.decode()


def compile_all(sources: list[Path]) -> None:
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(Nvrtc().compile, sources))
    print(f"NVRTC {VERSION} compiles all {len(sources)} kernels that ran")
