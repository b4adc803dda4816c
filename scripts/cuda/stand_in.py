"""Building the stand-in for CUDA's driver and compiler, and running programs on it."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rlburn"
CORES = len(os.sched_getaffinity(0))


class Failure(Exception):
    """A check has failed."""


class StandIn:
    """The stand-in, and a `folder` for what the programs on it write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.libraries = CACHE / "stand-in"
        self.libraries.mkdir(parents=True, exist_ok=True)
        make = ["make", "--silent", f"--jobs={CORES}", f"OUT={self.libraries}"]
        subprocess.run(make, cwd=Path(__file__).parent / "stand_in", check=True)

    def attempt(self, *command: str | Path, variables: Mapping[str, str] = {}) -> subprocess.CompletedProcess[str]:
        """Run a command, with these further environment variables."""
        own = {
            "LD_LIBRARY_PATH": str(self.libraries),
            "CUDA_PATH": str(self.libraries),
            "STAND_IN_SOURCES": str(self.folder / "sources"),
        }
        environment = {**os.environ, **own, **variables}
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)

    def run(self, *command: str | Path, variables: Mapping[str, str] = {}) -> subprocess.CompletedProcess[str]:
        """As `attempt`, for a command that must succeed."""
        result = self.attempt(*command, variables=variables)
        if result.returncode != 0:
            # CubeCL follows a compiler's error with the whole kernel.
            lines = (result.stdout + result.stderr).split("[Source]")[0].splitlines()
            raise Failure("\n".join([f"{' '.join(map(str, command))} gave {result.returncode}:", *lines[-40:]]))
        return result

    def compiled_sources(self) -> list[Path]:
        """Every kernel that those commands have compiled."""
        return sorted(set(map(Path, (self.folder / "sources").read_text().splitlines())))
