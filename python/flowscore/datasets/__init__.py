"""The benchmarks that flowscore knows: one module each."""

from __future__ import annotations

from collections.abc import Iterable

from flowscore.datasets.base import Dataset
from flowscore.datasets.chairs import Chairs
from flowscore.datasets.generic import Generic
from flowscore.datasets.hd1k import Hd1k
from flowscore.datasets.kitti import Kitti2012, Kitti2015
from flowscore.datasets.middlebury import Middlebury
from flowscore.datasets.sintel import Sintel
from flowscore.datasets.spring import Spring
from flowscore.datasets.things import Things
from flowscore.options import check_choice

__all__ = ["BENCHMARKS", "DATASETS", "Dataset", "Generic", "get", "names"]

BENCHMARKS: tuple[type[Dataset], ...] = (Sintel, Kitti2012, Kitti2015, Middlebury, Chairs, Spring, Things, Hd1k)
DATASETS = {dataset.name: dataset for dataset in BENCHMARKS} | {Generic.name: Generic}


def get(name: str, split: str | None = None) -> Dataset:
    check_choice("dataset", name, DATASETS)
    return DATASETS[name](split)


def names(given: str | Iterable[str] | None) -> list[str]:
    """Checks a list of datasets' names. A string may list them with commas."""
    entries = [given] if isinstance(given, str) else given or ()
    return sorted({get(name.strip()).name for entry in entries for name in entry.split(",")})
