#!/usr/bin/env python3
"""Fails if Rust files import each other in a circle, other than a module and its children.

A name is followed through re-exports to the file that defines it. Comments and unit tests are left out.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

ROOT = Path(__file__).resolve().parent.parent
USE = re.compile(r"\buse\s+([^;]+);")
INLINE_PATH = re.compile(r"(?<![\w$:])(?:crate|super)(?:::\w+)+")
TEXT = re.compile(r'//[^\n]*|\'"\'|"(?:\\.|[^"\\])*"', re.DOTALL)


def flatten(tree: str) -> Iterator[Module]:
    """The paths in the tree of one `use`."""
    while match := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = (match[1] + member.strip() for member in match[2].split(",") if member.strip())
        tree = tree[: match.start()] + ",".join(members) + tree[match.end() :]
    for path in tree.split(","):
        yield tuple(part for part in path.split(" as ")[0].strip().split("::") if part != "self")


class Crate:
    """The files of one crate, and the paths that each of them names."""

    def __init__(self, source: Path) -> None:
        self.files: dict[Module, Path] = {}
        self.paths: dict[Module, list[Module]] = {}
        self.imports: dict[Module, dict[str, Module]] = {}
        for file in sorted(source.rglob("*.rs")):
            if file.name == "main.rs":
                continue
            module = tuple(
                part for part in file.relative_to(source).with_suffix("").parts if part not in ("mod", "lib")
            )
            code = re.split(r"\bmod tests \{", TEXT.sub("", file.read_text()))[0]
            used = [path for tree in USE.findall(code) for path in flatten(tree) if path]
            self.files[module] = file
            self.imports[module] = {path[-1]: path for path in used}
            self.paths[module] = used + [tuple(path.split("::")) for path in INLINE_PATH.findall(USE.sub("", code))]

    def definer(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `path` names in `module`, unless another crate does."""
        if path[0] not in ("crate", "super") and (*module, path[0]) not in self.files:
            return None
        for part in path:
            if part == "crate":
                module = ()
            elif part == "super":
                module = module[:-1]
            elif (*module, part) in self.files:
                module = (*module, part)
            elif part in self.imports[module]:
                return self.definer(module, self.imports[module][part])
            else:
                break
        return module

    def circles(self) -> Iterator[list[Path]]:
        """Some circles, and at least one if there is any. A child may use what its ancestors define."""
        graph = {}
        for module, paths in self.paths.items():
            definers = {self.definer(module, path) for path in paths}
            graph[module] = {other for other in definers if other is not None and module[: len(other)] != other}
        while True:
            try:
                return graphlib.TopologicalSorter(graph).prepare()
            except graphlib.CycleError as error:
                circle = error.args[1][::-1]
                graph[circle[-2]].remove(circle[-1])
                yield [self.files[module] for module in circle]


def main() -> int:
    circles = [circle for lib in sorted(ROOT.glob("*/src/lib.rs")) for circle in Crate(lib.parent).circles()]
    for circle in circles:
        print(" -> ".join(str(file.relative_to(ROOT)) for file in circle))
    return 1 if circles else 0


if __name__ == "__main__":
    sys.exit(main())
