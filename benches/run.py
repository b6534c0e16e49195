"""Races flowscore against the best scripts that PyPI parts allow, and prints the table of docs/speed.md.

With the name `limits`, it measures memory, growth and the like instead.

Needs a release build. Both sides get every core and a warm page cache, the peers' JIT is compiled before timing, and
the two sides must agree on the answer. Exits with 1 if a target is missed.
"""

import argparse
import importlib
import os
import statistics
import sys
import tempfile
from pathlib import Path

from harness import CLEANUP, WORKLOADS, Unavailable, Workload, time_both
from samples import Samples

from flowscore import _native

MODULES = (
    "arrays",
    "trees",
    "sintel",
    "budget",
    "own_data",
    "archives",
    "spring",
    "commands",
    "reporting",
    "scale",
    "models",
    "gpu",
    "growth",
)
KINDS = ("races", "limits")


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def measure(workload: Workload, samples: Samples, rounds: int) -> tuple[list[str], bool]:
    """The workload's cells, and whether it meets its target."""
    with tempfile.TemporaryDirectory() as work, CLEANUP:
        prepared = workload.prepare(samples, Path(work))
        if workload.unit != "x":
            return [
                f"{prepared:.3g} {workload.unit}",
                "",
                "",
                "",
                f"under {workload.target:g}",
            ], prepared < workload.target
        os.sync()
        ours, theirs, ratios = time_both(workload.name, rounds, *prepared)
    ratio = statistics.median(ratios)
    shown = f"**{ratio:.2f}×** ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return [duration(ours), workload.peer, duration(theirs), shown, f"{workload.target:.3g}×"], ratio >= workload.target


def main() -> int:
    for module in MODULES:
        importlib.import_module(module)
    workloads = sorted(WORKLOADS.values(), key=lambda workload: MODULES.index(workload.prepare.__module__))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["races"], metavar="NAME", help=" ".join([*KINDS, *WORKLOADS]))
    parser.add_argument("--data", type=Path, help="a folder of real samples (default: generated ones)")
    parser.add_argument("--simd", choices=_native.simd_levels(), help="hold flowscore, but no peer, to this level")
    parser.add_argument("--rounds", type=int, default=7, help="more give a steadier median (default: 7)")
    args = parser.parse_args()
    if unknown := set(args.names) - {*KINDS, *WORKLOADS}:
        parser.error(f"there is no workload {min(unknown)}")
    _native.use_simd(args.simd or _native.simd_levels()[0])
    samples, missed = Samples(args.data), []
    print("| Name | Work | flowscore | Peer | Peer's time | Speed-up (range) | Target |\n" + "|---" * 7 + "|")
    for workload in (one for one in workloads if {one.name, KINDS[one.unit != "x"]} & set(args.names)):
        try:
            cells, met = measure(workload, samples, args.rounds)
        except Unavailable as reason:
            print(f"{workload.name} is skipped: {reason}", file=sys.stderr)
            continue
        missed += [] if met else [workload.name]
        print(
            "|", " | ".join([workload.name, workload.what, *cells]) + ("" if met else ", **missed**"), "|", flush=True
        )
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery target is met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
