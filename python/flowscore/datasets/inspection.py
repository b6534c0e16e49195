"""Describing a flow file or a tree of them."""

from collections import Counter
from typing import Any

from flowscore.datasets import benchmarks
from flowscore.datasets.detection import check_links, detect
from flowscore.datasets.drafting import draft
from flowscore.datasets.naming import Namer
from flowscore.errors import DatasetError, NotFoundError
from flowscore.files.tree import Tree, extension
from flowscore.options import Encoding, Path, documented, thread_count
from flowscore.settings import Decoding, Settings


@documented
def info(
    path: Path,
    *,
    encoding: Encoding | None = None,
    array: str | None = None,
    valid: str | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Describes a flow file, a folder or an archive.

    Returns:
        For a file: `format`, `width`, `height`, `known` (percent of the pixels), the least and greatest `u`, `v` and
        `speed`, `mean_speed`, and for a PNG the `encoding` that was assumed. For a tree: `files` by format, the number
        of `pictures` and masks beside them, the `dataset` and `frames` that it would be as ground truth, the benchmarks
        whose predictions are `named_like` it, the same facts of its `first` file, and for an unknown dataset a
        `description` to start from.
    """
    tree, cores = Tree(path, spool=True), thread_count(threads)
    names, decoding = tree.names or [], Decoding(encoding=encoding, valid=valid, array=array)
    if tree.single:
        return {"path": tree.path, **_describe(tree, names[0], decoding, cores)}
    names, non_flow = tree.flows(cores, bool(array))
    facts: dict[str, Any] = {
        "path": tree.path,
        "files": dict(Counter(map(extension, names))),
        "pictures": len(non_flow),
    }
    if not names:
        return facts | {"dataset": None, "frames": 0}
    first = names[0]
    try:
        found, settings = detect(tree, Settings(gt_array=array), cores)
        check_links(tree, found)
        facts |= {"dataset": found.dataset.name, "frames": len(found.files)}
        if found.pattern or not found.dataset.is_generic:
            first, own = min(found.files.values()).removeprefix(tree.root), settings.gt_decoding
            decoding = decoding._replace(
                role="truth", encoding=encoding or own.encoding, valid=valid or own.valid, array=own.array
            )
        elif description := draft(tree, found, array, cores):
            facts["description"] = description
    except (DatasetError, NotFoundError) as error:
        facts |= {"dataset": None, "frames": None, "problem": str(error)}
    if facts["dataset"] in ("generic", None):
        facts["named_like"] = _named_like(tree, names)
    return facts | {"first": {"name": first, **_describe(tree, first, decoding, cores)}}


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
    for dataset in benchmarks():
        if guess := Namer(dataset, (), ()).guess(tree.context, names[0]):
            frame, submission = guess.frame, dataset.submission()
            if dataset.owns(frame) or (submission and frame in submission.ids):
                fitting.append(dataset.name)
    return fitting
