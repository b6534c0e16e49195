"""Describes a flow file (format, size, known pixels, range of motion), or a folder or archive of them."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from typing import Any

from flowscore._text import aligned, printable
from flowscore.cli._common import add_threads, add_valid, keywords, tell
from flowscore.errors import FlowscoreError
from flowscore.inspection import info
from flowscore.options import CHOICES

EXAMPLES = """\
examples:
  flowscore info 000010_10.png
  flowscore info data/Sintel runs/raft.zip"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="FILE", help="a flow file, a folder or an archive")
    parser.add_argument("--encoding", choices=CHOICES["gt_encoding"], help="how PNGs pack flow (default: kitti)")
    add_valid(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON list with an object for each FILE")
    add_threads(parser)


def run(args: argparse.Namespace) -> int:
    entries = []
    for path in args.paths:
        try:
            entries.append(info(path, **keywords(args, "paths", "json")))
        except FlowscoreError as error:
            entries.append({"path": path, "error": str(error)})
            tell("error", error)
    good = [entry for entry in entries if "error" not in entry]
    if args.json:
        print(json.dumps(entries, indent=2))
    elif good:
        print("\n\n".join(f"{printable(entry['path'])}\n{aligned(list(_rows(entry)), left=(0, 1))}" for entry in good))
    return int(len(good) < len(entries))


def _rows(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if "files" in facts:
        yield "  flow files", ", ".join(f"{number} .{format}" for format, number in facts["files"].items()) or "none"
        yield "  pictures", str(facts["pictures"])
        if facts["dataset"]:
            yield "  dataset", f"{facts['dataset']}, {facts['frames']} frames"
        if facts.get("named_like"):
            yield "  named like", f"predictions for {' or '.join(facts['named_like'])}"
        if "problem" in facts:
            yield "  as --gt", facts["problem"].removeprefix(f"{facts['path']}: ")
        if "first" in facts:
            yield "  first file", facts["first"]["name"]
            yield from (("  " + label, value) for label, value in _rows(facts["first"]))
        return
    yield "  format", facts["format"] + (f", read with the {facts['encoding']} encoding" if "encoding" in facts else "")
    yield "  size", f"{facts['width']}x{facts['height']}"
    yield "  known", f"{facts['known']:.2f} % of the pixels"
    for key in ("u", "v", "speed") if facts["known"] else ():
        mean = f", mean {facts['mean_speed']:.3f}" if key == "speed" else ""
        yield f"  {key}", "{:.3f} to {:.3f} px".format(*facts[key]) + mean
