"""Turn measurements into Markdown tables and a plot."""

import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import psutil

from benchmarks.cases import CASES
from benchmarks.footprint import SHAPES, STARTS, Footprint, Start
from benchmarks.race import Race, Result, Run
from linmodlib.solvers.kernel.svm import CACHE_SIZE

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
_PACKAGES = [
    "numpy",
    "scipy",
    "numba",
    "scikit-learn",
    "celer",
    "skglm",
    "scikit-learn-intelex",
]
_VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2"}
_OVERALL_TARGET = 4.0


def publish(section: str, text: str, page: Path = PAGE) -> None:
    """Replace what stands between a section's two markers."""
    start, end = f"<!-- {section}: start -->", f"<!-- {section}: end -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(start)
    if end not in rest:
        raise ValueError(f"{page} lacks the markers {start} and {end}.")
    after = rest.partition(end)[2]
    page.write_text(f"{before}{start}\n{text}\n{end}{after}", encoding="utf-8")


def conditions(run: Run, command: str) -> str:
    """Return the command, the hardware and the versions."""
    info = Path("/proc/cpuinfo")
    cpu = info.read_text() if info.exists() else ""
    models = re.findall(r"model name\s*: (.*)", cpu)
    # A virtual machine gives several generations of processor the same name.
    vectors = [f" ({name})" for flag, name in _VECTORS.items() if flag in cpu.split()]
    versions = {package.name: package.version for package in distributions()}
    packages = [f"{name} {versions[name]}" for name in _PACKAGES if name in versions]
    clock = "CPU time on one thread" if run.cpu else "Wall-clock time, default threads"
    return (
        f"`{command}`. {clock}. "
        f"{models[0] if models else platform.processor()}{''.join(vectors[:1])}, "
        f"{os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()}. "
        f"Python {platform.python_version()}, {', '.join(packages)}."
    )


def log(race: Race) -> str:
    """Return every entrant's time, setting and objective (a path's last)."""
    lines = [f"{race.case}, {_shape(race.shape)}: {race.speed_up():.2f}x"]
    for result in [race.ours, *race.peers]:
        outcome = result.failure or (
            f"{_time(result.seconds):>9}  {np.ravel(result.objective)[-1]:<14.10g} "
            f"{result.excess:+.0e}{_mark(result)}  {result.setting}"
            + " (outpaced)"
            * result.outpaced
        )
        lines.append(f"  {result.label:<32}{outcome}")
    return "\n".join(lines)


def speed_table(races: Sequence[Race]) -> str:
    """Return the summary, a row for each case, and the peers that fell short."""
    header = "Case|n x d|Objective|linmodlib|Fastest peer|Its excess|Speed-up"
    table = _table(f"{header}|Over intelex|Targets", map(_speed_row, races))
    return "\n\n".join(filter(None, [_summary(races), table, _shortfalls(races)]))


def _shortfalls(races: Sequence[Race]) -> str:
    """Return a line for each way in which a peer fell short, with its cases."""
    cases: dict[str, list[str]] = {}
    for race in races:
        for peer in race.peers:
            if peer.failure or peer.short:
                far = f"never comparable, with an excess of {peer.excess:.0e}"
                fault = f"{peer.label}: {peer.failure or far}"
                cases.setdefault(fault, []).append(f"`{race.case}`")
    return "\n".join(f"- {', '.join(its)}, {fault}" for fault, its in cases.items())


def start_table(starts: Sequence[Start]) -> str:
    """Return the times of import plus first fit."""
    header = "Import and first fit|linmodlib|scikit-learn|Ratio (at most 1.5)"
    rows = (
        [
            f"`{start.name}`, 200 x {STARTS[start.name][2]:,}"
            + ", 3 classes" * (STARTS[start.name][3] == 3),
            _time(start.warm),
            _time(start.peer),
            _at_most(start.warm / start.peer, 1.5),
            _at_most(max(start.cold - start.warm, 0.0), 5.0),
        ]
        for start in starts
    )
    return _table(f"{header}|Extra seconds to compile (at most 5)", rows)


def memory_table(footprints: Sequence[Footprint]) -> str:
    """Return each fit's time and peak memory, against its limit."""
    rows = []
    for one in footprints:
        data = 8 * one.shape[0] * one.shape[1]
        limit, of = 2.0 * data, "twice the data"
        if one.peer_peak is not None:
            limit, of = one.peer_peak / 2, "half of scikit-learn's"
        elif one.case.startswith("rbf"):
            limit, of = 1e6 * CACHE_SIZE + 2 * data, "the cache and twice the data"
        rows.append(
            [
                f"`{one.case}`",
                _shape(one.shape),
                _time(one.seconds),
                f"{data / 1e6:,.0f}",
                _at_most(one.peak / 1e6, limit / 1e6, ",.0f"),
                f"{limit / 1e6:,.0f}: {of}",
            ]
        )
    return _table("Memory|n x d|Time|Data, MB|Peak besides the data, MB|Limit", rows)


def shape_table(peaks: Mapping[str, Sequence[float]]) -> str:
    """Return each estimator's peak memory on each shape. Bold is over the limit."""
    rows = (
        [f"`{name}`", *(f"**{x:.1f}**" if x > 2 else f"{x:.1f}" for x in found)]
        for name, found in peaks.items()
    )
    return _table(
        "|".join(["Peak over the size of X (at most 2)", *map(_shape, SHAPES)]), rows
    )


def plot(races: Sequence[Race], file: Path) -> None:
    """Draw each case's speed-ups on a logarithmic axis."""
    import matplotlib.pyplot as plt

    from linmodlib.plots.style import BLACK, BLUE, ORANGE, use_style

    use_style()
    figure, ax = plt.subplots(figsize=(7.5, 1.5 + 0.2 * len(races)))
    names = [race.case for race in races]
    main = [race.speed_up() for race in races]
    intelex = [race.speed_up("intelex") for race in races]
    ax.plot(main, names, "o", c=BLUE, label="fastest of scikit-learn, celer, skglm")
    ax.plot(intelex, names, "^", c=ORANGE, label="intelex")
    ax.axvline(1, c=BLACK, lw=1)
    ax.set(xscale="log", ylim=(len(races), -1))
    ax.set_xlabel("peer's time / linmodlib's (right of the line, linmodlib is faster)")
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.grid()
    figure.legend(loc="outside upper center", ncols=2)
    figure.savefig(file, dpi=100)
    plt.close(figure)


def _summary(races: Sequence[Race]) -> str:
    sentences = []
    for which, peers in [
        ("fastest", "the fastest of scikit-learn, celer and skglm"),
        ("intelex", "intelex"),
    ]:
        ratios = [r for race in races if np.isfinite(r := race.speed_up(which))]
        if not ratios:
            continue
        mean = np.exp(np.mean(np.log(ratios)))
        target = f" ({_verdict(mean, _OVERALL_TARGET)})" if which == "fastest" else ""
        losses = sum(ratio < 1 for ratio in ratios)
        sentences.append(
            f"Over {peers}, the geometric mean speed-up is {mean:.1f}x{target}, "
            f"and linmodlib is slower in {losses} of {len(ratios)} cases."
        )
    equal = [race.speed_up() for race in races if CASES[race.case].equal_accuracy]
    if 0 < len(equal) < len(races):
        sentences.append(
            "That counts the cases marked ‡, where accuracy is not equal. In the other "
            f"{len(equal)} the first mean is {np.exp(np.nanmean(np.log(equal))):.1f}x, "
            f"and linmodlib is slower in {sum(ratio < 1 for ratio in equal)}."
        )
    return " ".join(sentences)


def _speed_row(race: Race) -> list[str]:
    rival = race.rival() or Result("none", "", failure="not run")
    targets = [
        f"{which}: {_verdict(race.speed_up(which), wanted)}"
        + (f" at {race.speed_up(which):.2f}x" if which != "fastest" else "")
        for which, wanted in CASES[race.case].targets.items()
    ]
    return [
        f"`{race.case}`" + " ‡" * (not CASES[race.case].equal_accuracy),
        _shape(race.shape),
        f"{np.ravel(race.ours.objective)[-1]:.7g}{_mark(race.ours)}",
        _time(race.ours.seconds),
        f"{_time(rival.seconds)}, {rival.label}"
        + (f" ({rival.setting})" if rival.setting else ""),
        f"{rival.excess:.0e}",
        _ratio(race, "fastest"),
        _ratio(race, "intelex"),
        "; ".join(targets),
    ]


def _ratio(race: Race, which: str) -> str:
    rival, ratio = race.rival(which), race.speed_up(which)
    if rival is None or rival.failure:
        return "failed" if rival else ""
    return (f"**{ratio:.2f}x**" if ratio < 1 else f"{ratio:.1f}x") + _mark(rival)


def _verdict(ratio: float, wanted: float) -> str:
    if np.isnan(ratio):
        return f"{wanted:g}x not measured"
    return f"{wanted:g}x {'met' if ratio >= wanted else '**missed**'}"


def _at_most(value: float, limit: float, style: str = ".2f") -> str:
    return f"{value:{style}}" + (" **missed**" if value > limit else "")


def _mark(result: Result) -> str:
    return " †" if result.short else ""


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def _shape(shape: tuple[int, int]) -> str:
    return f"{shape[0]:,} x {shape[1]:,}"


def _table(header: str, rows: Iterable[list[str]]) -> str:
    columns = header.split("|")
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
