"""The CSV in which a user lists figures from a benchmark's server or from papers."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from flowscore import datasets
from flowscore._util.text import in_part, some
from flowscore.datasets.scheme import metrics_of
from flowscore.errors import FormatError, OptionError
from flowscore.options import Path, did_you_mean
from flowscore.reporting.entries import Subset
from flowscore.reporting.tables import sheet
from flowscore.reporting.tables.sheet import plain
from flowscore.results.result import Result
from flowscore.settings import Settings
from flowscore.tallies import Metric

REQUIRED = ("method", "dataset", "split", "metric", "value")
OPTIONAL = ("source", "trained_on", "runtime", "framework")
# Other headings of the optional columns, in `plain` form. To pass one over could get a fine-tuned figure ranked.
_ALIASES = {
    "trainedon": re.compile(r"(pre)?train(ed|ing)?(on|with)?(data|datasets?|sets?)?|(finetun(ed?|ing)|ft)(on)?"),
    "runtime": re.compile(r"(run|inference)?time(in)?(s|secs?|seconds)?|seconds"),
    "runtimems": re.compile(r"(run|inference)?time(in)?(ms|milliseconds)"),
}
_SPLITS = {"training": "train", "testing": "test", "validation": "val"}


class Quote(NamedTuple):
    method: str
    subset: Subset
    metric: Metric
    figure: str
    """With the digits that were quoted."""
    seen: bool
    """Whether it stood in parentheses."""
    source: str
    trained_on: list[str]
    runtime: float | None
    framework: str


class _Known:
    """The datasets and metrics that may be quoted: the built-in ones, and those of the results beside the quotes."""

    def __init__(self, results: Iterable[Result]) -> None:
        self._datasets = {name: datasets.get(name) for name in datasets.DATASETS}
        self._metrics = {
            name: {one.key: one for one in metrics_of(dataset, Settings())} for name, dataset in self._datasets.items()
        }
        for result in results:
            self._datasets.setdefault(result.dataset, result.benchmark)
            self._metrics[result.dataset] = result.definitions | self._metrics.get(result.dataset, {})
        self._by_name = {plain(text): one for one in self._datasets.values() for text in (one.title, one.name)}
        self.metric = lru_cache(maxsize=256)(
            lambda dataset, text: _metric(dataset, list(self._metrics[dataset.name].values()), text)
        )

    def dataset(self, text: str) -> datasets.Dataset:
        if plain(text) not in self._by_name:
            advice = did_you_mean(text, self._datasets)
            raise FormatError(f"the dataset must be one of {', '.join(self._datasets)}, not {text!r}{advice}")
        return self._by_name[plain(text)]


def read(path: Path, results: Iterable[Result]) -> list[Quote]:
    """Raises a `FormatError` that names the line for anything that could be misread."""
    line, delimiter, headings, rows = sheet.read(path, REQUIRED)
    header = list(map(_heading, headings))
    once = [name.removesuffix("ms") for name in header]
    if twice := [name for name in (*REQUIRED, *OPTIONAL) if once.count(plain(name)) > 1]:
        raise FormatError(f"{path}, line {line}: the header has the column {twice[0]} twice")
    quotes: dict[tuple[str, Subset, str], Quote] = {}
    known = _Known(results)
    for number, cells in rows:
        if _heading(cells[0]) == header[0] and list(map(_heading, cells)) == header:
            continue
        try:
            quote = _quote(_named(header, cells, delimiter), delimiter, known)
            first = quotes.setdefault((quote.method, quote.subset, quote.metric.key), quote)
            if Decimal(first.figure) != Decimal(quote.figure):
                raise FormatError(f"an earlier line gives {first.figure} for the same figure of {quote.method}")
        except FormatError as error:
            raise FormatError(f"{path}, line {number}: {error}") from error
    if not quotes:
        raise FormatError(f"{path}: there is no figure under the header")
    return list(quotes.values())


def _heading(text: str) -> str:
    return next((name for name, spellings in _ALIASES.items() if spellings.fullmatch(plain(text))), plain(text))


def _named(header: list[str], cells: list[str], delimiter: str) -> dict[str, str]:
    for name, cell, after in zip(header, cells, cells[1:], strict=False):
        torn = re.fullmatch(r"\(?\d+,\d+ ?%?\)?", f"{cell},{after}")
        if torn and delimiter == "," and name in ("value", "runtime", "runtimems"):
            raise FormatError(f"{cell},{after} may be one number or two cells; write the {name} with a decimal point")
    sheet.check_length(header, cells, delimiter)
    row = dict(zip(header, cells, strict=False))
    if empty := [name for name in REQUIRED if not row.get(name) and name != "split"]:
        raise FormatError(f"there is no {', '.join(empty)}; each line needs its own")
    return {name: row.get(plain(name), "") for name in (*REQUIRED, *OPTIONAL, "runtime_ms")}


def _quote(row: Mapping[str, str], delimiter: str, known: _Known) -> Quote:
    dataset = known.dataset(row["dataset"])
    part, metric = known.metric(dataset, row["metric"])
    seen = row["value"].startswith("(") and row["value"].endswith(")")
    figure = _number("value", row["value"][1:-1] if seen else row["value"], metric.unit, delimiter)
    timed, unit, per_second = (row["runtime"], "s", 1) if row["runtime"] else (row["runtime_ms"], "ms", 1000)
    runtime = float(_number("runtime", timed, unit, delimiter)) / per_second if timed else None
    if runtime is not None and not row["framework"]:
        raise FormatError("a runtime is shown only with its framework; fill in the column framework")
    trained_on = _trained_on(row["trained_on"], dataset, known)
    part, images = (part, "") if dataset.passes else ("", part)
    subset = Subset(
        dataset.name,
        _split(dataset, row["split"]),
        part,
        images=images,
        own_title="" if dataset.name in datasets.DATASETS else dataset.title,
    )
    return Quote(row["method"], subset, metric, figure, seen, row["source"], trained_on, runtime, row["framework"])


def _trained_on(text: str, own: datasets.Dataset, known: _Known) -> list[str]:
    """A plain yes or no is about the line's own dataset."""
    if plain(text) in ("", "no", "false", "none", "yes", "true"):
        return [own.name] if plain(text) in ("yes", "true") else []
    try:
        entries = (name.strip().partition("-without-") for name in re.split("[,;+]", text) if name.strip())
        names = {known.dataset(name).name + without + split: bool(without) for name, without, split in entries}
        datasets.names([name for name, has_split in names.items() if has_split])
        return list(names)
    except (FormatError, OptionError) as error:
        raise FormatError(f"in the column of what the method was trained on, {error}") from error


def _split(dataset: datasets.Dataset, text: str) -> str:
    splits = {"test": "test", **(dataset.splits or {dataset.split: dataset.split})}
    splits |= {} if dataset.is_benchmark else {"": ""}
    typed = {plain(name): split for name, split in splits.items()}
    if (name := _SPLITS.get(plain(text), plain(text))) not in typed:
        raise FormatError(
            f"the split of {dataset.title} must be {' or '.join(n or 'empty' for n in splits)}, not {text!r}"
        )
    return typed[name]


def _metric(dataset: datasets.Dataset, metrics: list[Metric], text: str) -> tuple[str, Metric]:
    """The pass and the metric, which may be given by its key or by the leaderboard's name for it."""
    names = {plain(metric.label): metric for metric in reversed(metrics)} | {"epe": metrics[0]}
    names |= {plain(metric.key): metric for metric in metrics}
    for part in dataset.passes or (*dataset.renderings, ""):
        if plain(text).startswith(part) and (metric := names.get(plain(text).removeprefix(part))):
            return part, metric
    if plain(text) in names:
        raise FormatError(f"{dataset.title} needs the pass in the metric, as in {dataset.passes[-1]}/{text}")
    keys = (in_part(part, metric.key) for metric in metrics for part in dataset.passes or ("",))
    raise FormatError(f"{dataset.title} has no metric {text!r}; it has {some(keys, 30)}")


def _number(column: str, text: str, unit: str, delimiter: str) -> str:
    """The number with a decimal point and without its unit."""
    digits = text.removesuffix(unit).strip()
    if re.fullmatch(r"[-−]\s?[\d.,]+", digits):
        advice = "a spreadsheet turns (1.35) into -1.35, so use the column trained_on instead of parentheses"
        raise FormatError(f"the {column} {text} is negative; {advice}")
    if not re.fullmatch(r"\+?([0-9]{1,9}[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,2})?", digits):
        raise FormatError(f"the {column} must be a number (in {unit}), not {text!r}")
    # Only a spreadsheet that writes decimal commas separates cells with semicolons.
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits) and delimiter != ";":
        raise FormatError(f"the comma in the {column} {text} may mark decimals or thousands; use a decimal point")
    number = Decimal(digits.replace(",", "."))
    if unit == "%" and number > 100:
        raise FormatError(f"the {column} {text} is over 100 %")
    return f"{number:f}"
