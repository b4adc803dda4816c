"""What one update asks of the driver, from the stand-in's trace of a short run."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median_high

from stand_in import CORES, Failure, StandIn

# A `wait` leaves the card with nothing to do. An `overlapped-wait` is for earlier work, while later work is queued.
KINDS = ["launch", "upload", "wait", "overlapped-wait"]

SHORT = "eval.episodes=0 sampler.decorrelation_steps=0 replay.size=4000 run.checkpoint_replay=false"

# In each of these runs, most updates follow another update, and not a step of acting.
NATURE = "algo.warmup_steps=192 run.steps=240"
FOR_A_GPU = "sampler.envs=16 algo.batch_size=8 algo.replay_ratio=1 algo.warmup_steps=128 run.steps=256"
# The numbers of launches do not depend on those of environments and samples, which are cut down.
R2D1 = "sampler.envs=2 algo.batch_size=1 algo.replay_ratio=12 algo.warmup_steps=320 run.steps=400"


@dataclass(frozen=True)
class Update:
    """An update, and the most launches that it may take: by itself, and as a graph."""

    name: str
    preset: str
    settings: str
    max_launches: int


UPDATES = [
    Update("Nature DQN", "atari-dqn", NATURE, 25),
    Update("Double, dueling, prioritized DQN", "atari-gpu", FOR_A_GPU, 80),
    Update("R2D1", "atari-r2d1", R2D1, 600),
]


@dataclass(frozen=True)
class Run:
    """The calls of each kind in the median update, and the final weights."""

    calls: dict[str, int]
    weights: bytes


def calls_between_steps(trace: Path) -> list[Counter[str]]:
    """The calls on the learner's stream, from each step of the optimizer to the next."""
    lines = [line.split(maxsplit=2) for line in trace.read_text().splitlines()]
    is_step = [["launch", "adam"], ["launch", "graph"]].__contains__
    learner = next(stream for stream, *call in lines if is_step(call))
    intervals: list[Counter[str]] = [Counter()]
    for stream, *call in lines:
        intervals[-1][call[0]] += stream == learner
        if is_step(call):
            intervals.append(Counter())
    return intervals[1:-1]


def train(stand_in: StandIn, rlburn: Path, update: Update, as_graph: bool) -> Run:
    out = stand_in.folder / f"{update.preset}-{as_graph}"
    trace = out.with_suffix(".trace")
    settings = [*SHORT.split(), *update.settings.split(), f"algo.cuda_graph={json.dumps(as_graph)}"]
    flags = ["--device=cuda", "--json", f"--out={out}", *(f"--set={setting}" for setting in settings)]
    result = stand_in.run(rlburn, "train", update.preset, *flags, variables={"STAND_IN_TRACE": str(trace)})
    # The earlier ones include the first steps, and the runs that precede a capture.
    latest = calls_between_steps(trace)[-(json.loads(result.stdout)["updates"] - 3) :]
    calls = {kind: median_high(interval[kind] for interval in latest) for kind in KINDS}
    return Run(calls, tensors_of(out / "model.safetensors"))


def tensors_of(weights: Path) -> bytes:
    """What follows the header of a safetensors file."""
    data = weights.read_bytes()
    return data[8 + int.from_bytes(data[:8], "little") :]


def check_counts(stand_in: StandIn, rlburn: Path) -> None:
    """Print the counts. Each update must keep to its launches, never wait, and have the same result as a graph."""
    cases = [(update, as_graph) for update in UPDATES for as_graph in [False, True]]
    with ThreadPoolExecutor(CORES) as pool:
        runs = dict(zip(cases, pool.map(lambda case: train(stand_in, rlburn, *case), cases), strict=True))
    print("| The median update | Launches | Uploads | Waits | Waits for an earlier update |\n|---|---|---|---|---|")
    for (update, as_graph), run in runs.items():
        print("|", " | ".join([update.name + ", as a graph" * as_graph, *map(str, run.calls.values())]), "|")
    for (update, as_graph), run in runs.items():
        max_launches = 1 if as_graph else update.max_launches
        if run.calls["launch"] > max_launches or run.calls["wait"] > 0:
            raise Failure(f"{update.name} may take {max_launches} launches and no wait")
        if run.weights != runs[update, False].weights:
            raise Failure(f"{update.name} gives other weights as a graph")
    print("Each graph gives the same weights, bit for bit")
