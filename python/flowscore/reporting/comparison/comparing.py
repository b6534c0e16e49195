"""Whether one method is better than another, or only luckier in its scenes."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from flowscore._util.text import count, some
from flowscore.errors import MismatchError, OptionError
from flowscore.options import Words, documented, whole_number
from flowscore.reporting.columns import Column, choose
from flowscore.reporting.comparison.differences import Attribution, Change, Changes, Comparison, Difference
from flowscore.reporting.comparison.signflip import FEWEST_UNITS, LEVEL, RESAMPLES, holm, sign_flip
from flowscore.reporting.entries import Entry, Subset, TrainedOn, entries_of, subsets_of, training
from flowscore.reporting.loading import Results, identity, load
from flowscore.results.result import Result
from flowscore.tallies import Metric

Pair = tuple[Entry, Entry]
"""The base and another method, on the same subset."""


@documented
def compare(
    base: Results,
    *others: Results,
    metrics: Words | None = None,
    trained_on: TrainedOn = None,
    top: int = 3,
    seed: int = 0,
) -> Comparison:
    """Each method's difference from the base, with a p-value, a 95 % interval and Holm's correction.

    The test flips the signs of whole scenes, since the frames of a scene are not independent. It says whether a
    difference would hold on other scenes of the same kind, not whether it would hold after training again.
    By default it covers AEE, Fl-all and the table's metrics. No winner is named on data that either was trained on.

    Args:
        base: A result, a saved one, or a folder or list of them. If it holds several methods, the first is the base.
        others: The same, for the methods to set against it.

    Raises:
        MismatchError: Two results differ in their frames, ground truth or rule, or have no dataset in common.
    """
    top, seed = whole_number("top", top, 0, 2**32 - 1), whole_number("seed", seed, 0, 2**32 - 1)
    results = _line_up(load(base), load(others))
    entries = entries_of(results, training(results, trained_on))
    bases = {entry.subset: entry for entry in entries if entry.name == results[0].name}
    rivals = [entry for entry in entries if entry.name != results[0].name]
    pairs = [(bases[entry.subset], entry) for entry in rivals if entry.subset in bases]
    if strangers := [entry for entry in rivals if all(entry.name != other.name for _, other in pairs)]:
        theirs, ours = strangers[0].subset.label, some(subset.label for subset in bases)
        raise MismatchError(f"{strangers[0].name} was scored on {theirs}, but {results[0].name} on {ours}")
    comparison = compare_pairs(pairs, metrics, top, seed)
    if unpaired := [f"{entry.name} on {entry.subset.label}" for entry in rivals if entry.subset not in bases]:
        comparison.notes.append(f"Left out, since the base has no such result: {some(unpaired)}.")
    return comparison


def _line_up(bases: list[Result], others: list[Result]) -> list[Result]:
    """The base's results first. One that would be taken for an earlier one gets a number after its name."""
    known = set(map(identity, bases))
    others = [result for result in others if identity(result) not in known] or others
    given = [*bases, *others]
    results, taken = [], set[tuple[str, Subset]]()
    for position, (result, subsets) in enumerate(zip(given, subsets_of(given), strict=True)):
        names = itertools.chain([result.name], (f"{result.name} ({number})" for number in itertools.count(2)))
        reserved = given[0].name if position >= len(bases) else None
        name = next(name for name in names if name != reserved and taken.isdisjoint((name, one) for one in subsets))
        taken.update((name, subset) for subset in subsets)
        results.append(result if name == result.name else result.changed(name=name))
    if not bases or len({result.name for result in results}) < 2:
        raise OptionError("a comparison needs a base and at least one other method")
    return results


def compare_pairs(pairs: Sequence[Pair], metrics: Words | None, top: int, seed: int) -> Comparison:
    available: dict[Subset, dict[str, Metric]] = {}
    for pair in pairs:
        available.setdefault(pair[0].subset, {}).update(_shared(pair))
    usual = {base.subset: (*base.usual, "aee", "fl_all") for base, _ in pairs}
    columns = choose(available, metrics, usual.__getitem__)
    work = [
        (pair, [column for column in columns if column.subset == pair[0].subset and column.metric.key in _shared(pair)])
        for pair in pairs
    ]
    # The smallest p-value is 1 / resamples, which must stay well under the level after Holm's correction.
    resamples = max(RESAMPLES, 100 * sum(len(own) for _, own in work))
    differences = _judged([_difference(pair, column, seed, resamples) for pair, own in work for column in own])
    changes = [changes for pair, own in work if own and top for changes in _changes(pair, own[0], top)]
    return Comparison(differences, changes, _notes(differences), [one for pair in pairs for one in _attributed(pair)])


def _attributed(pair: Pair) -> Iterator[Attribution]:
    """Nothing unless both have a budget of the same classes."""
    base, other = pair
    keys = {name: f"budget_{name}" for name in base.result.classes}
    metric = _shared(pair).get(keys.get("rest", ""))
    if metric and base.basis(metric) == other.basis(metric):
        classes = {name: (other.value(key) or 0.0) - (base.value(key) or 0.0) for name, key in keys.items()}
        if math.isfinite(sum(classes.values())):
            yield Attribution(base.name, other.name, base.subset, classes)


def _shared(pair: Pair) -> dict[str, Metric]:
    definitions = pair[0].result.definitions
    return {key: metric for key, metric in definitions.items() if all(one.value(key) is not None for one in pair)}


def _check_alike(pair: Pair, metric: Metric) -> None:
    base, other = pair
    ours, theirs = base.basis(metric), other.basis(metric)
    if ours == theirs:
        return
    if base.frames != other.frames:
        odd = sorted(set(base.frames) ^ set(other.frames))
        cause = f"only one of them has {some(odd, 3)}; score both with the same `frames`"
    elif ours.rule != theirs.rule:
        cause = f"their rules are {ours.rule} and {theirs.rule}; score both with the same `rule`"
    elif ours.averaging != theirs.averaging:
        cause = f"they average {metric.key} differently; score both with the same `averaging`"
    elif ours.frames != theirs.frames:
        cause = "their ground truth differs, or the pixels that masks or `max_flow` left of it"
    else:
        cause = f"the masks behind {metric.key} differ"
    raise MismatchError(f"{base.name} and {other.name} cannot be compared on {base.subset.label}: {cause}")


def _difference(pair: Pair, column: Column, seed: int, resamples: int) -> Difference:
    _check_alike(pair, column.metric)
    base, other = pair
    unit, members = base.units()
    ours, theirs = (entry.totals(column.metric, members.values()) for entry in pair)
    units = [(after - before, weight) for (before, weight), (after, _) in zip(ours, theirs, strict=True) if weight]
    before, after = (entry.value(column.metric.key) or 0.0 for entry in pair)
    if seen := [entry.name for entry in pair if entry.seen]:
        untested = f"{' and '.join(seen)} trained on this data"
    elif not math.isfinite(after - before):
        untested = "a prediction has holes"
    elif len(units) < FEWEST_UNITS:
        untested = f"only {count(len(units), unit)}, and a test needs {FEWEST_UNITS}"
    else:
        untested = None
    difference = Difference(base.name, other.name, column, before, after, unit, len(units), base.partial, untested)
    if untested:
        return difference
    p_value, low, high = sign_flip([change for change, _ in units], [weight for _, weight in units], seed, resamples)
    return replace(difference, p_value=p_value, low=low, high=high)


def _judged(differences: list[Difference]) -> list[Difference]:
    adjusted = holm([one.p_value for one in differences if one.p_value is not None])
    undecided, following = sum(p_holm > LEVEL for p_holm in adjusted), iter(adjusted)

    def judged(one: Difference) -> Difference:
        p_holm = next(following)
        better = one.other if (one.difference > 0) == one.column.metric.higher_is_better else one.base
        if p_holm <= LEVEL:
            return replace(one, p_holm=p_holm, winner=better)
        # Even if all its units agreed, it would be corrected for the tests that are undecided.
        return replace(one, p_holm=p_holm, too_few=undecided * 2.0 ** (1 - one.units) > LEVEL)

    return [one if one.p_value is None else judged(one) for one in differences]


def _changes(pair: Pair, column: Column, top: int) -> Iterator[Changes]:
    unit, members = pair[0].units()
    levels: dict[str, Mapping[str, list[int]]] = {unit: members}
    levels["frame"] = {frame: [place] for place, frame in enumerate(pair[0].frames)}
    sign = 1 if column.metric.higher_is_better else -1

    def gain(change: Change) -> float:
        return sign * (change.other_value - change.base_value)

    for level, groups in levels.items():
        ours, theirs = (entry.totals(column.metric, groups.values()) for entry in pair)
        changes = [
            Change(name, before / weight, after / weight)
            for name, (before, weight), (after, _) in zip(groups, ours, theirs, strict=True)
            if weight
        ]
        gained = sorted((change for change in changes if gain(change) > 0), key=gain, reverse=True)
        lost = sorted((change for change in changes if gain(change) < 0), key=gain)
        if gained or lost:
            yield Changes(pair[1].name, column, level, gained[:top], lost[:top])


def _notes(differences: Sequence[Difference]) -> list[str]:
    tested = [one for one in differences if one.p_value is not None]
    notes = []
    if tested:
        units = " or ".join(sorted({f"{one.unit}s" for one in tested}))
        notes.append(f"Sign-flip test over {units}; a winner needs a Holm p of at most {LEVEL}.")
    if len(tested) > 1:
        notes.append(f"Holm p is corrected for these {len(tested)} tests; the intervals are not.")
    if any(one.unit == "frame" and not one.column.subset.benchmark.is_benchmark for one in tested):
        notes.append("Frames outside a folder are taken to be independent; put those of one video in one folder.")
    if few := [one for one in tested if one.too_few]:
        most = max(few, key=lambda one: one.units)
        notes.append(
            f"With {count(most.units, most.unit)}, no difference can pass {len(tested)} tests; test fewer metrics."
        )
    notes.append("The test does not cover training noise: the same method, trained again, may differ by as much.")
    return notes
