"""Each frame's sums and counts, and the metrics that are ratios of them."""

import binascii
import hashlib
import math
import operator
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from flowscore.errors import FormatError

Column = Sequence[float]
# The columns that depend on the ground truth alone, and tell one from another.
FLOW_COLUMNS = ("width", "height", "pixels", "gt_u", "gt_v", "gt_speed")
# The thresholds that are always counted.
USUAL_LIMITS = (1, 3, 5)
_DECIMALS = {"%": 2, "fraction": 4}


class Tallies(Mapping[str, Column]):
    """Named columns with one float64 for each frame, in the order of `ids`, which is sorted."""

    def __init__(self, ids: list[str], columns: Mapping[str, array[float] | str]) -> None:
        """A column may still be packed, as `packed` gives it; it is unpacked when it is first used."""
        self.ids, self._columns = ids, dict(columns)

    @classmethod
    def from_rows(cls, ids: list[str], names: Sequence[str], rows: bytes) -> Tallies:
        values = array("d", rows)
        return cls(ids, {name: values[index :: len(names)] for index, name in enumerate(names)})

    @classmethod
    def joined(cls, pieces: Sequence[Tallies]) -> Tallies:
        """The frames of all pieces, which have the same columns and no frame in common."""
        ids = [frame for piece in pieces for frame in piece.ids]
        order = sorted(range(len(ids)), key=ids.__getitem__)
        columns = {name: [value for piece in pieces for value in piece[name]] for name in pieces[0]}
        return cls(sorted(ids), {name: array("d", map(column.__getitem__, order)) for name, column in columns.items()})

    def __getitem__(self, name: str) -> array[float]:
        column = self._columns[name]
        if isinstance(column, str):
            column = self._columns[name] = self._unpack(name, column)
        return column

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __eq__(self, other: object) -> bool:
        """The same frames and the same bits."""
        same_shape = isinstance(other, Tallies) and (self.ids, list(self)) == (other.ids, list(other))
        return same_shape and all(self[name].tobytes() == other[name].tobytes() for name in self)  # type: ignore[index]

    def packed(self) -> dict[str, str]:
        """Each column as little-endian float64, deflated, in Base64."""
        return {name: binascii.b2a_base64(zlib.compress(self[name], 1), newline=False).decode() for name in self}

    def _unpack(self, name: str, text: str) -> array[float]:
        inflater, size = zlib.decompressobj(), 8 * len(self.ids)
        try:
            data = inflater.decompress(binascii.a2b_base64(text), size + 1)
        except ValueError, zlib.error:
            data = b""
        if len(data) != size or not inflater.eof:
            raise FormatError(f"the saved result is damaged: its column {name!r} does not unpack")
        return array("d", data)

    def digest(self, names: Iterable[str]) -> str:
        """A short hash of the frames' ids and of the columns `names`."""
        digest = hashlib.sha256("\0".join(self.ids).encode(errors="surrogatepass"))
        for name in names:
            digest.update(name.encode(errors="surrogatepass") + self[name].tobytes())
        return digest.hexdigest()[:10]


class Counting(NamedTuple):
    """What the core counts in each frame, besides the common columns."""

    rule: str
    max_flow: float | None
    max_component: float | None
    thresholds: Sequence[tuple[str, float, bool]]
    """The name of each one's column, its limit, and whether an error that equals it counts."""
    masks: Sequence[str]
    """Each splits a frame into the regions `in.<name>.` and `out.<name>.`."""
    with_leaving: int | None
    """Which of them also holds the pixels that leave the frame."""
    wanted: set[str]
    """The last parts of the names of the columns that metrics use."""
    per_region: set[str]
    """Those of them that they use in a region."""
    speeds: tuple[float, float] | None
    """Where the bins `s10_40.` and `s40_plus.` start."""
    budget: bool
    """Whether the regions `class.<name>.` are counted."""
    doubled: bool
    top_left: bool


class Metric(NamedTuple):
    """A figure of a dataset: `scale` times the column `top` over the column `bottom`."""

    key: str
    label: str
    """What the benchmark's leaderboard calls it."""
    unit: str
    top: str
    bottom: str | None = "pixels"
    """None if `top` is a frame's figure already."""
    per_image: bool = False
    """The mean of the frames' own ratios, as opposed to the ratio of the sums."""
    scale: float = 1.0
    complement: bool = False
    """Count `bottom - top` instead of `top`."""
    higher_is_better: bool = False
    empty_is_zero: bool = False
    """Whether a frame without the region counts as 0 in a per-image mean, as opposed to being left out."""

    @property
    def averaging(self) -> str:
        return "per image" if self.per_image else "pooled"

    @property
    def where(self) -> str:
        """What the names of its columns start with, such as `noc.in.foreground.`."""
        return (self.bottom or "pixels").removesuffix("pixels")

    @property
    def counted(self) -> str:
        """The rest of the name of `top`."""
        return self.top.removeprefix(self.where)

    @property
    def region(self) -> str:
        """The name of the mask that it needs, if any."""
        side, _, name = self.where.removeprefix("noc.")[:-1].partition(".")
        return name if side in ("in", "out") else ""

    def terms(self, tallies: Mapping[str, Column]) -> tuple[Column, Column]:
        """A numerator and a denominator for each frame. Frames score `scale` times the ratio of their sums."""
        tops, bottoms = tallies[self.top], tallies[self.bottom or "pixels"]
        if self.complement:
            tops = list(map(operator.sub, bottoms, tops, strict=True))
        if not self.per_image:
            return tops, bottoms
        if all(bottoms):
            return list(map(operator.truediv, tops, bottoms, strict=True)) if self.bottom else tops, [1.0] * len(tops)
        ratios = [
            (top / bottom if self.bottom else top) if bottom else 0.0 for top, bottom in zip(tops, bottoms, strict=True)
        ]
        return ratios, [1.0 if bottom or self.empty_is_zero else 0.0 for bottom in bottoms]

    def ratio(self, tops: Iterable[float], bottoms: Iterable[float]) -> float | None:
        """None for an empty region. The sums are exact, so the order of the frames cannot matter."""
        bottom = math.fsum(bottoms)
        return self.scale * math.fsum(tops) / bottom if bottom else None

    def each(self, tallies: Mapping[str, Column]) -> list[float | None]:
        """What `ratio` gives for each frame alone."""
        return [self.scale * top / bottom if bottom else None for top, bottom in zip(*self.terms(tallies), strict=True)]

    def worst_first(self, values: Sequence[float | None]) -> list[int]:
        """The places of the values that are not None. NaN is the worst."""
        sign = 1 if self.higher_is_better else -1
        merits = {
            place: -math.inf if math.isnan(one) else sign * one for place, one in enumerate(values) if one is not None
        }
        return sorted(merits, key=merits.__getitem__)

    @property
    def way(self) -> str:
        """What follows the label of a figure whose key names its averaging."""
        return f", {self.averaging}" if self.key.endswith(("_pooled", "_per_image")) else ""

    def format(self, value: float | None) -> str:
        return "-" if value is None else f"{value:.{_DECIMALS.get(self.unit, 3)}f}"


def error(key: str, label: str, region: str = "", *, per_image: bool = False) -> Metric:
    """The mean end-point error. `region` is the prefix of its columns, with the dot."""
    return Metric(key, label, "px", f"{region}error", f"{region}pixels", per_image)


def rate(key: str, label: str, counted: str, region: str = "", *, per_image: bool = False) -> Metric:
    """The percentage of a region's pixels that the column `counted` counts."""
    return Metric(key, label, "%", region + counted, f"{region}pixels", per_image, scale=100.0)


def bad(limit: float) -> Metric:
    """The percentage of errors above `limit`."""
    return rate(key := f"bad_{limit:g}px", f">{limit:g}px", key)


def wauc(key: str, label: str, region: str = "") -> Metric:
    """Spring's weighted area under the curve."""
    return rate(key, label, "wauc", region)._replace(scale=100 / 5050, higher_is_better=True)


def region_metrics(region: str) -> list[Metric]:
    """The figures of a region for which its dataset defines none."""
    columns = f"in.{region}."
    return [
        error(f"aee_{region}", f"AEE {region}", columns),
        rate(f"fl_all_{region}", f"Fl-all {region}", "outliers", columns),
        rate(f"bad_1px_{region}", f">1px {region}", "bad_1px", columns),
    ]
