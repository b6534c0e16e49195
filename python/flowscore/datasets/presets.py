"""What each code base's evaluation prints, as options and figures. The table in docs/presets.md is made from this."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from flowscore.errors import OptionError
from flowscore.tallies import USUAL_LIMITS, Metric, error, rate, wauc

TITLES = {
    "raft": "RAFT",
    "torchvision": "torchvision",
    "mmflow": "mmflow",
    "ptlflow": "ptlflow",
    "gmflow": "GMFlow",
    "sea-raft": "SEA-RAFT",
    "memflow": "MemFlow",
    "arflow": "ARFlow",
}


class Preset(NamedTuple):
    like: str
    datasets: str
    """Their names, with spaces between them."""
    labels: tuple[str, str]
    """Of `aee` and `fl_all`. The second is empty if the code prints no such figure."""
    options: Mapping[str, Any]
    figures: Sequence[Metric] = ()
    """The others that it prints. Each one's key is its label."""
    empty_is_zero: bool = False
    unmatched_leaves: bool = False
    """Whether pixels that leave the frame count as occluded."""
    forty_is_middle: bool = False
    """Whether a speed of exactly 40 is in the middle bin."""


def _aee(label: str, region: str = "", per_image: bool = False) -> Metric:
    return error(label, label, region, per_image=per_image)


def _over(label: str, limit: int, region: str = "") -> Metric:
    """The fraction of errors above the limit."""
    return Metric(label, label, "fraction", f"{region}bad_{limit}px", f"{region}pixels")


def _under(label: str, limit: int, region: str = "", per_image: bool = False) -> Metric:
    """The fraction of errors below the limit."""
    top, bottom = f"{region}from_{limit}px", f"{region}pixels"
    return Metric(label, label, "fraction", top, bottom, per_image, complement=True, higher_is_better=True)


def _ptlflow(end: str = "", region: str = "") -> list[Metric]:
    figures = [
        _aee(f"epe{end}", region),
        *(_under(f"px{limit}{end}", limit, region) for limit in USUAL_LIMITS),
        rate(f"flall{end}", f"flall{end}", "outliers", region),
        wauc(f"wauc{end}", f"wauc{end}", region),
    ]
    return [one._replace(per_image=True) for one in figures if one.key not in ("epe", "flall")]


_IN, _OUT, _BINS = "in.occluded.", "out.occluded.", ("s0_10.", "s10_40.", "s40_plus.")
_UNDER = [_under(f"{limit}px", limit) for limit in USUAL_LIMITS]
_OVER = [_over(f"{limit}px", limit) for limit in USUAL_LIMITS]
_SPEEDS = list(map(_aee, ("s0_10", "s10_40", "s40+"), _BINS, strict=True))
_MATCHED = [_aee("matched", _OUT), _aee("unmatched", _IN)]
_SEA_1PX = [rate("1px", "1px", "from_1px", per_image=True)]
_MEM_1PX = [_over("1px", 1), *map(_over, ("1px(s0~10)", "1px(s10~40)", "1px(s40+)"), (1, 1, 1), _BINS, strict=True)]
_PTL, _PTL_OCC = _ptlflow(), [*_ptlflow(), *_ptlflow("_occ", _IN), *_ptlflow("_non_occ", _OUT)]
_POOLED, _MIXED, _EACH = ({"rule": "raft", "averaging": one} for one in ("pooled", "mixed", "per-image"))
_TOP_LEFT, _AS_ZERO = {"gt_sample": "top-left"}, {"gt_unknown": "as-zero"}


def _ptl(datasets: str, cap: int, figures: Sequence[Metric]) -> Preset:
    return Preset(
        "ptlflow", datasets, ("epe", "flall"), _EACH | {"rule": "spring", "max_component": cap}, figures, True
    )


# fmt: off
PRESETS = [
    Preset("raft", "sintel", ("EPE", ""), _POOLED, _UNDER),
    Preset("raft", "chairs", ("EPE", ""), _POOLED),
    Preset("raft", "kitti2015", ("EPE", "F1"), _MIXED),
    Preset("torchvision", "sintel kitti2015", ("epe", "f1"), _POOLED, [*_UNDER, _aee("per_image_epe", "", True)]),
    Preset("mmflow", "sintel chairs chairs-occ things-subset", ("EPE", ""), _EACH),
    Preset("mmflow", "kitti2012 kitti2015", ("EPE", "Fl"), _EACH),
    _ptl("sintel tartanair", 10000, _PTL_OCC),
    _ptl("chairs middlebury spring viper", 10000, _PTL),
    _ptl("kitti2012 kitti2015 hd1k", 512, _PTL),
    _ptl("things", 1000, _PTL),
    _ptl("things-subset chairs2", 1000, _PTL_OCC),
    Preset("gmflow", "sintel", ("EPE", ""), _POOLED, [*_OVER, *_SPEEDS, *_MATCHED], unmatched_leaves=True,
           forty_is_middle=True),
    Preset("gmflow", "chairs", ("EPE", ""), _POOLED, [*_OVER, *_SPEEDS], forty_is_middle=True),
    Preset("gmflow", "things", ("EPE", ""), _POOLED | {"max_flow": 400}, _SPEEDS, forty_is_middle=True),
    Preset("gmflow", "kitti2015", ("EPE", "F1-all"), _POOLED, _SPEEDS, forty_is_middle=True),
    Preset("sea-raft", "sintel", ("EPE", ""), _EACH, _SEA_1PX),
    Preset("sea-raft", "spring", ("EPE", ""), _EACH | _TOP_LEFT | _AS_ZERO, _SEA_1PX),
    Preset("sea-raft", "kitti2015", ("EPE", "F1"), _MIXED),
    Preset("sea-raft", "middlebury", ("EPE", "F1"), _MIXED | _AS_ZERO),
    Preset("memflow", "sintel", ("EPE", ""), _POOLED, _UNDER),
    Preset("memflow", "spring", ("EPE", ""), _POOLED | _TOP_LEFT, _MEM_1PX),
    Preset("memflow", "things", ("EPE", ""), _POOLED | {"max_flow": 400}, _UNDER),
    Preset("memflow", "kitti2015", ("EPE", "F1"), _MIXED),
    Preset("arflow", "sintel", ("EPE", ""), _EACH | {"resize": True}),
    Preset("arflow", "kitti2012 kitti2015", ("EPE", "F1_all"), _EACH | {"resize": True},
           [_aee("E_noc", _OUT, True), _aee("E_occ", _IN, True)._replace(empty_is_zero=True)]),
]
# fmt: on


def preset(like: str, dataset: str, title: str) -> Preset:
    own = {name: one for one in PRESETS if one.like == like for name in one.datasets.split()}
    if dataset not in own:
        advice = "`rule` and `averaging` set its conventions by hand"
        raise OptionError(f"{TITLES[like]} does not score {title}, only {', '.join(own)}; {advice}")
    return own[dataset]
