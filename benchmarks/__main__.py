"""Time linmodlib against its peers. A full run rewrites docs/benchmarks.md."""

import argparse
import shlex
import sys
from fnmatch import fnmatch

from benchmarks import report
from benchmarks.cases import CASES
from benchmarks.footprint import (
    CAN_MEASURE_MEMORY,
    LINEAR_MODELS,
    STARTS,
    cold_start,
    footprint,
    peaks_by_shape,
)
from benchmarks.race import Race, Run, race

NAMES = [*CASES, "start", "memory", "shapes"]


def main() -> None:
    """Run what the command line asks for."""
    arguments = _parse()
    run = Run(arguments.seed, arguments.cpu)
    chosen = [n for n in NAMES if any(fnmatch(n, p) for p in arguments.names or ["*"])]
    command = shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]])
    parts = [report.conditions(run, command)]
    races = [] if arguments.large else [_race(run, n) for n in chosen if n in CASES]
    if races:
        parts.append(report.speed_table(races))
    if "start" in chosen and not arguments.large:
        parts.append(report.start_table([cold_start(run, name) for name in STARTS]))
    if CAN_MEASURE_MEMORY and ("memory" in chosen or arguments.large):
        footprints = [
            footprint(run, name, case.large if arguments.large else 1)
            for name, case in CASES.items()
            if case.large and ("memory" in chosen or name in chosen)
        ]
        parts.append(report.memory_table(footprints))
    if CAN_MEASURE_MEMORY and "shapes" in chosen and not arguments.large:
        peaks = {name: peaks_by_shape(run, name) for name in LINEAR_MODELS}
        parts.append(report.shape_table(peaks))
    text = "\n\n".join(parts)
    print(f"\n{text}")
    if not arguments.names:
        report.publish("large" if arguments.large else "results", text)
        if races:
            report.plot(races, report.PAGE.with_suffix(".png"))


def _race(run: Run, name: str) -> Race:
    result = race(run, name)
    print(report.log(result), flush=True)
    return result


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"run only these, and write nothing; * is a wildcard: {', '.join(NAMES)}",
    )
    parser.add_argument("--seed", type=int, default=0, help="draws the data")
    parser.add_argument(
        "--cpu", action="store_true", help="CPU time on one thread, for a busy machine"
    )
    parser.add_argument(
        "--large",
        action="store_true",
        help="instead, our time and memory at up to ten times the size",
    )
    arguments = parser.parse_args()
    for pattern in arguments.names:
        if not any(fnmatch(name, pattern) for name in NAMES):
            parser.error(f"nothing is called {pattern!r}; --help lists the names")
    if arguments.seed < 0:
        parser.error("--seed must not be negative")
    if arguments.large and not CAN_MEASURE_MEMORY:
        parser.error("--large measures memory, which needs Linux with glibc")
    return arguments


if __name__ == "__main__":
    main()
