"""Describing a flow file or a tree of them."""

from collections import Counter
from typing import Any

from flowscore.datasets import benchmarks
from flowscore.datasets.detection import check_links, detect
from flowscore.datasets.naming import Namer
from flowscore.errors import DatasetError, NotFoundError
from flowscore.files.tree import Tree, extension
from flowscore.options import Encoding, Path, documented, thread_count
from flowscore.settings import Decoding


@documented
def info(
    path: Path, *, encoding: Encoding | None = None, valid: str | None = None, threads: int | None = None
) -> dict[str, Any]:
    """Describes a flow file, a folder or an archive.

    Returns:
        For a file: `format`, `width`, `height`, `known` (percent of the pixels), the least and greatest `u`, `v` and
        `speed`, `mean_speed`, and for a PNG the `encoding` that was assumed. For a tree: `files` by format, the number
        of `pictures` and masks beside them, the `dataset` and `frames` that it would be as ground truth, the benchmarks
        whose predictions are `named_like` it, and the description of its `first` file.
    """
    tree, cores = Tree(path, spool=True), thread_count(threads)
    names, decoding = tree.names or [], Decoding(encoding=encoding, valid=valid)
    if tree.single:
        return {"path": tree.path, **_describe(tree, names[0], decoding, cores)}
    names, non_flow = tree.flows(cores)
    facts: dict[str, Any] = {
        "path": tree.path,
        "files": dict(Counter(map(extension, names))),
        "pictures": len(non_flow),
    }
    if not names:
        return facts | {"dataset": None, "frames": 0}
    try:
        check_links(tree, found := detect(tree, None, cores))
        facts |= {"dataset": found.dataset.name, "frames": len(found.files)}
    except (DatasetError, NotFoundError) as error:
        facts |= {"dataset": None, "frames": None, "problem": str(error)}
    if facts["dataset"] in ("generic", None):
        facts["named_like"] = _named_like(tree, names)
    else:
        decoding = decoding._replace(role="truth", encoding=encoding or "kitti")
    return facts | {"first": {"name": names[0], **_describe(tree, names[0], decoding, cores)}}


def _describe(tree: Tree, name: str, decoding: Decoding, threads: int) -> dict[str, Any]:
    facts = tree.source.describe(tree.root + name, decoding, threads)
    ranges = zip(("u", "v", "speed"), facts.least, facts.greatest, strict=True)
    return {
        "format": facts.format,
        **({"encoding": decoding.encoding or "kitti"} if facts.format == "png" else {}),
        "width": facts.width,
        "height": facts.height,
        "known": 100 * facts.known / (facts.width * facts.height),
        **{key: [least, greatest] if facts.known else None for key, least, greatest in ranges},
        "mean_speed": facts.speed_sum / facts.known if facts.known else None,
    }


def _named_like(tree: Tree, names: list[str]) -> list[str]:
    """The benchmarks in which the first file would predict a frame."""
    fitting = []
    for benchmark in benchmarks():
        dataset = benchmark("all" if "all" in benchmark.splits else None)
        if guess := Namer(dataset, (), ()).guess(tree.context, names[0]):
            frame, submission, official = guess.frame, dataset.submission(), dataset.official()
            if not official or frame in official or (submission and frame in submission.ids):
                fitting.append(dataset.name)
    return fitting
