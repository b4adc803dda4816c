"""Building and calling rlburn, for the scripts beside this file."""

import json
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


def output_of(*command: str | Path) -> str:
    """Run a command and give its standard output. Its standard error is shown only if it fails."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def json_of(*command: str | Path) -> Any:
    """Run a command whose last line of output is JSON."""
    return json.loads(output_of(*command).splitlines()[-1])


def build() -> Path:
    """Build the optimised binary, and give its path."""
    manifest = ("--manifest-path", str(ROOT / "Cargo.toml"))
    if subprocess.run(["cargo", "build", "--release", "--workspace", *manifest], check=False).returncode != 0:
        raise SystemExit("the build failed")
    metadata = json_of("cargo", "metadata", "--no-deps", "--format-version=1", *manifest)
    return Path(metadata["target_directory"]) / "release" / "rlburn"
