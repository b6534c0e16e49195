"""The two images of each frame, in the order in which an estimator gets them."""

from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import chain, pairwise
from typing import NamedTuple

from flowscore import _native
from flowscore._util.arrays import Array
from flowscore._util.text import in_part, natural, some
from flowscore._util.threads import ahead
from flowscore.errors import DatasetError, OptionError
from flowscore.files.tree import WRITABLE
from flowscore.patterns import IMAGES, parse
from flowscore.scoring.frames import Frames

Images = tuple[Array, Array]


class Item(NamedTuple):
    """One pair of images."""

    part: str
    number: int
    """Its frame's place in `Frames.ids`."""
    files: list[tuple[_native.Source, str]]
    name: str
    """Where its prediction is saved, with the extension."""
    sequence: tuple[str, ...]
    """The same for the pairs that follow each other in a video."""

    def images(self) -> Images:
        first, second = (source.read_image(member) for source, member in self.files)
        return self.checked(first, second)

    def checked(self, first: Array, second: Array) -> Images:
        if first.shape != second.shape:
            sizes = " and ".join("{1}x{0}".format(*image.shape) for image in (first, second))
            raise DatasetError(f"{self.files[0][1]}: this image and the next of its pair differ in size, {sizes}")
        return first, second


def decoded(items: Sequence[Item], threads: int, lead: int) -> Generator[Images]:
    """Each item's images, from threads that run `lead` images ahead. One that starts the next pair is decoded once."""
    files, shared = [], [one.files[1] == following.files[0] for one, following in pairwise(items)]
    for item, is_reused, has_first in zip(items, [*shared, False], [False, *shared], strict=False):
        files += [*([] if has_first else [(item.files[0], False)]), (item.files[1], is_reused)]

    def read(file: tuple[tuple[_native.Source, str], bool]) -> list[Array]:
        (source, member), is_reused = file
        image = source.read_image(member)
        return [image, image.copy()] if is_reused else [image]  # An estimator may write to its images.

    with closing(ahead(read, files, threads, lead)) as loaded:
        images = chain.from_iterable(loaded)
        for item in items:
            yield item.checked(next(images), next(images))


def find_items(frames: Frames, partial: bool = False) -> tuple[list[Item], str]:
    """The pairs of every pass that has images, or of the first image folder that has; and that folder."""
    dataset, settings, place = frames.dataset, frames.settings, frames.tree.path
    given = settings.images if isinstance(settings.images, tuple) else None
    if not (given or (dataset.images and frames.is_as_described)) or not frames.found.laid_out:
        raise DatasetError(f"{place}: no known dataset here, so no images; name them with `images`, as two patterns")
    chosen = settings.sintel_pass if given else settings.images or settings.sintel_pass
    items, sought = list[Item](), list[str]()
    for folder in [str(chosen or "")] if chosen or given else dataset.image_folders or [""]:
        found, missing = _in_folder(frames, folder, given)
        if found and missing and not (partial or settings.partial):
            raise DatasetError(
                f"{place}: images are missing: {some(dict.fromkeys(missing))}; `partial=True` takes the rest"
            )
        items, sought = items + found, sought + missing[:1]
        if found and not dataset.passes:
            break
    if not items:
        raise DatasetError(f"{place}: no images beside the ground truth; looked for {some(sought)}")
    return items, folder


def _in_folder(frames: Frames, folder: str, given: tuple[str, ...] | None) -> tuple[list[Item], list[str]]:
    """The pairs that are there, and the images that are not."""
    dataset, alike = frames.dataset, dict[Sequence[str], list[int]]()
    for number, frame in enumerate(frames.ids):
        alike.setdefault(given or tuple(dataset.image_patterns(frame)), []).append(number)
    items, missing = [], []
    for patterns, numbers in alike.items():
        fields = [frames.fields[number] for number in numbers]
        columns = [
            frames.find("images", one.replace("{images}", folder), fields, IMAGES, bool(given)) for one in patterns
        ]
        missing += [path for column in columns for path in column.missing]
        for number, *members in zip(numbers, *(column.members for column in columns), strict=True):
            if all(members):
                frame, part = frames.ids[number], folder if dataset.passes else ""
                # From this folder, scoring the saved predictions learns their images.
                name = in_part(folder if dataset.renderings else part, _saved_name(frames, number))
                sequence = part, dataset.scene(frame) or (frame if dataset.is_built_in else ""), dataset.variant(frame)
                files = [(column.source, member) for column, member in zip(columns, members, strict=True)]
                items.append(Item(part, number, files, name, sequence))
    return sorted(items, key=lambda item: (item.sequence, natural(frames.ids[item.number]))), missing


def _saved_name(frames: Frames, number: int) -> str:
    if not frames.settings.pattern:
        return f"{frames.dataset.saved_name(frames.ids[number])}.flo"
    pattern = parse(frames.settings.pattern)
    pattern.check_fields("pattern", frames.fields[number])
    if pattern.has_star or (pattern.extension or "flo") not in set(WRITABLE) - {"png"}:
        raise OptionError(f"predictions cannot be saved as {pattern.text}; leave out *, and end it in .flo")
    return f"{pattern.fill(frames.fields[number])}.{pattern.extension or 'flo'}".lstrip("/")
