#!/usr/bin/env python3
"""Check rlburn's CUDA code without a GPU, on a stand-in that executes the kernels on the CPU.

kernels   Each of our kernels against the CPU's, and the stand-in against misuses that it must catch.
probe     What the CUDA binary says of cards and toolkits that cannot work.
counts    The launches, uploads and waits of an update, by itself and as a graph.
workloads The graphs that `scripts/check-gpu` times, and off-policy evaluation, which no preset has.
check     `rlburn check --device cuda`, for every preset, and for the residual torso of the examples.

NVIDIA's own compiler then compiles every kernel that ran. It needs Linux on x86-64, g++, make and pip.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from counts import check_counts
from real_nvrtc import VERSION, compile_all
from stand_in import CORES, ROOT, Failure, StandIn

# What the stand-in passes for, and the words that must be in the one line that refuses it.
UNUSABLE = [
    ({"STAND_IN_CARDS": "0"}, "found no usable GPU"),
    ({"STAND_IN_CAPABILITY": "61"}, "compute capability 6.1) is too old"),
    ({"STAND_IN_CAPABILITY": "70"}, "toolkit, 13.0, cannot compile for"),
    ({"STAND_IN_CAPABILITY": "120", "STAND_IN_TOOLKIT": "12040"}, "toolkit, 12.4, cannot compile for"),
    ({"STAND_IN_TOOLKIT": "13020"}, "toolkit, 13.2, is newer than the driver, which runs up to 13.0"),
    ({"CUDA_PATH": "/nowhere"}, "headers were not found"),
]

# Its own batch, of 256, is too much arithmetic for the stand-in.
CUT_DOWN = {"atari-btr": ["--set=algo.batch_size=4"]}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


@cache
def cuda_binary(example: str = "") -> Path:
    return Path(output_of(ROOT / "scripts" / "build-cuda", VERSION, example).strip())


def kernel_tests() -> Path:
    """The tests of the crate `kernels`, built as the workspace's other tests are."""
    messages = output_of("cargo", "test", "--release", "--workspace", "--lib", "--no-run", "--message-format=json")
    built = [message for message in map(json.loads, messages.splitlines()) if message.get("executable")]
    return next(Path(message["executable"]) for message in built if message["target"]["name"] == "rlburn_kernels")


def check_kernels(stand_in: StandIn) -> None:
    misuse = stand_in.libraries / "misuse"
    cases = [line.split(" ", 1) for line in stand_in.run(misuse).stdout.splitlines()]
    for name, fault in cases:
        result = stand_in.attempt(misuse, name, variables={"STAND_IN_SOURCES": "/dev/null"})
        if fault not in result.stderr or (result.returncode != 0) != bool(fault):
            raise Failure(f"for `{name}` the stand-in should say `{fault}`, but says `{result.stderr}`")
    print(f"The stand-in catches all {sum(bool(fault) for _, fault in cases)} misuses")
    summary = stand_in.run(kernel_tests(), "--ignored", "cuda::").stdout.strip().splitlines()[-1]
    if " 0 passed" in summary:
        raise Failure("no kernel has a test")
    print(summary)


def check_probe(stand_in: StandIn) -> None:
    for variables, cause in UNUSABLE:
        result = stand_in.attempt(cuda_binary(), "bench", "update", "--device=cuda", variables=variables)
        refusal = [line for line in result.stderr.splitlines() if not line.startswith("warning:")]
        if result.returncode != 2 or len(refusal) != 1 or cause not in refusal[0]:
            raise Failure(f"with {variables}, one line should say `{cause}`, but it says:\n{result.stderr}")
        print(refusal[0])


def check_workloads(stand_in: StandIn) -> None:
    graph = "--set=algo.cuda_graph=true"
    for workload in [("update", graph), ("pong", graph), ("fqe", "--set=fqe.passes=1")]:
        stand_in.run(cuda_binary(), "bench", *workload, "--device=cuda", "--seconds=0.001")
        print(*workload, "runs", flush=True)


def check_presets(stand_in: StandIn, presets: list[str]) -> None:
    rlburn = cuda_binary()
    names = presets or [preset["name"] for preset in json.loads(output_of(rlburn, "presets", "--json"))["presets"]]
    commands: list[tuple[str | Path, ...]] = [(rlburn, "check", name, *CUT_DOWN.get(name, [])) for name in names]
    if not presets:
        # No preset has max-pooling, or convolutions outside the standard torso.
        commands.append((cuda_binary("residual_torso"), "check", "minatar-dqn", "--set=model.torso=residual"))
    # Each tensor is then an allocation of its own, whose bounds the stand-in knows, and is freed in its stream's order.
    unpooled = {"RLBURN_CUDA_UNPOOLED": "1"}
    (stand_in.folder / "cubecl.toml").write_text('[memory.cuda]\nallocator = "async"\n')

    def check(command: tuple[str | Path, ...]) -> int:
        result = stand_in.run(*command, "--device=cuda", "--seconds=0", "--json", variables=unpooled)
        for line in result.stderr.splitlines():
            if line.startswith("ok"):
                print(line, *command[3:], flush=True)
        return len(json.loads(result.stdout)["networks"])

    with ThreadPoolExecutor(CORES) as pool:
        print(f"All {sum(pool.map(check, commands))} networks of {len(names)} presets agree with the CPU")


def main() -> None:
    parts: dict[str, Callable[[StandIn], None]] = {
        "kernels": check_kernels,
        "probe": check_probe,
        "counts": lambda stand_in: check_counts(stand_in, cuda_binary()),
        "workloads": check_workloads,
        "check": lambda stand_in: check_presets(stand_in, args.presets),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts, help="default: all")
    parser.add_argument("presets", nargs="*", default=[], help="those of `check` (default: all)")
    args: argparse.Namespace = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        stand_in = StandIn(Path(folder))
        for name in [args.part] if args.part else parts:
            print(f"== {name}", flush=True)
            parts[name](stand_in)
        compile_all(stand_in.compiled_sources())


if __name__ == "__main__":
    try:
        main()
    except (Failure, subprocess.CalledProcessError) as failure:
        sys.exit(f"FAILED: {failure}")
