"""Printing results as they finish, while keeping only a few lines of each."""

import json
import math
from collections.abc import Generator, Iterable
from contextlib import closing
from typing import Any, NamedTuple

from flowscore._util.text import aligned, fitted, in_part, natural, printable, some
from flowscore.cli.printing import tell, with_flags
from flowscore.options import whole_number
from flowscore.results import display
from flowscore.results.figures import REUSED
from flowscore.results.result import Result
from flowscore.scoring.scorer import Outcome


class Digest(NamedTuple):
    """What is printed of a run."""

    position: int
    entry: dict[str, Any]
    """Its object in the JSON."""
    dataset: str = ""
    cells: dict[str, str] = {}
    """Its row in the table of several runs."""
    text: str = ""
    """Its table, if it is the only run."""
    details: str = ""
    aee: float | None = None
    """Of its last pass."""
    budget: dict[str, str] = {}
    """Its row in the table of their error budgets."""
    basis: tuple[str, ...] = ()
    """Equal for runs on the same frames and ground truth."""


def show(outcomes: Generator[Outcome], as_json: bool, per_scene: bool, worst: int | None) -> int:
    """Prints what was asked for, and returns the exit status. Whatever has finished is printed in any case."""
    worst = None if worst is None else whole_number("worst", worst, 1, 10**9)
    digests, told, reused = [], set(), []
    try:
        # Whatever goes wrong here, the work and its progress bar end before anything else is printed.
        with closing(outcomes):
            for run, result, error in outcomes:
                digest = Digest(run.position, {"name": run.name})
                digest = _digest(run.position, result, as_json, per_scene, worst) if result else digest
                digests.append(digest)
                reused += [run.name] if result and result.reused else []
                if error:
                    digest.entry["error"] = with_flags(error)
                for kind, line in _asides(result, error):
                    if (kind, line) not in told:
                        told.add((kind, line))
                        tell(kind, line)
        if reused:
            tell("note", f"{some(reused)}: {REUSED}")
    finally:
        _print(sorted(digests, key=lambda digest: digest.position), as_json)
    return int(any("error" in digest.entry for digest in digests))


def _asides(result: Result | None, error: Exception | None) -> Iterable[tuple[str, str]]:
    if result:
        yield from (("note", note) for note in result.notes if note != REUSED)
        yield from (("hint", f"{result.name}: {hint}") for hint in result.hints)
    if error:
        yield "error", str(error)


def _digest(position: int, result: Result, as_json: bool, per_scene: bool, worst: int | None) -> Digest:
    entry, details = result.summary(), []
    if per_scene:
        entry["scenes"] = result.scenes
        details.append(f"{printable(result.name)} by scene\n{display.breakdown(result, result.scenes, 'scene')}")
    if worst:
        entry["worst"] = result.worst(worst)
        details.append(
            f"the worst frames of {printable(result.name)}\n{display.breakdown(result, entry['worst'], 'frame')}"
        )
    cells = {
        "frames": "+".join(str(len(tallies.ids)) for tallies in result.tallies.values()) + " [PARTIAL]" * result.partial
    }
    for part in result.tallies:
        for metric in display.headline(result)[: 3 if part else 5]:
            heading = f"{part} {metric.label}".strip() + f"\n{metric.unit}, {metric.averaging}"
            cells[heading] = display.cell(result, part, metric.key)
    if not as_json:
        entry = {key: entry[key] for key in ("name", "signature")}
    budget = {
        f"{name}\n{part}": display.cell(result, part, f"budget_{name}")
        for part in result.tallies
        for name in result.classes
    }
    texts, aee = (
        (display.as_text(result), "\n\n".join(details)),
        result.metrics[in_part(list(result.tallies)[-1], "aee")],
    )
    return Digest(
        position, entry, display.label(result), cells, *texts, aee, budget, tuple(result.fingerprints.values())
    )


def _print(digests: list[Digest], as_json: bool) -> None:
    if as_json and digests:
        print(json.dumps([digest.entry for digest in digests], indent=2))
    elif any(digest.cells for digest in digests):
        digests = sorted(digests, key=lambda digest: natural(digest.entry["name"]))
        datasets = dict.fromkeys(digest.dataset for digest in digests if digest.cells)
        tables = [_table(name, [digest for digest in digests if digest.dataset in (name, "")]) for name in datasets]
        blocks = [*([digests[0].text] if len(digests) == 1 else tables), *(digest.details for digest in digests)]
        print(fitted("\n\n".join(filter(None, blocks))))


def _best(digests: list[Digest]) -> set[int]:
    """The positions of the runs with the lowest AEE, among the most that share frames and ground truth."""
    alike: dict[tuple[str, ...], dict[int, float]] = {}
    for digest in digests:
        if digest.aee is not None and math.isfinite(digest.aee):
            alike.setdefault(digest.basis, {})[digest.position] = digest.aee
    rivals = max(alike.values(), key=len, default={})
    lowest = min(rivals.values()) if len(set(rivals.values())) > 1 else math.nan
    return {position for position, aee in rivals.items() if aee == lowest}


def _table(dataset: str, digests: list[Digest]) -> str:
    best, signatures = _best(digests), dict[str, list[str]]()
    names = [digest.entry["name"] + " (best)" * (digest.position in best) for digest in digests]
    for digest in digests:
        if digest.cells:
            signatures.setdefault(digest.entry["signature"], []).append(digest.entry["name"])
    whose = {
        signature: f" of {', '.join(names)}" if len(signatures) > 1 else "" for signature, names in signatures.items()
    }
    footer = "\n".join(printable(f"signature{names}: {signature}") for signature, names in whose.items())
    blocks = [dataset, _aligned(names, [digest.cells or {"frames": "failed"} for digest in digests])]
    if any(digest.budget for digest in digests):
        blocks += ["error budget (px, pooled)", _aligned(names, [digest.budget for digest in digests])]
    return "\n\n".join([*blocks, footer])


def _aligned(names: list[str], runs: list[dict[str, str]]) -> str:
    """A row for each run. A heading may have a second line."""
    headings = list(dict.fromkeys(heading for cells in runs for heading in cells))
    first, _, second = zip(*(heading.partition("\n") for heading in headings), strict=True)
    rows = [[name, *(cells.get(heading, "") for heading in headings)] for name, cells in zip(names, runs, strict=True)]
    return aligned([["run", *first], *[["", *second]] * any(second), *rows])
