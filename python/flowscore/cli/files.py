"""The commands that work on flow files, without scoring them."""

import math
import os
import sys
from collections.abc import Iterator
from json import dumps
from typing import Any

import flowscore as fs
from flowscore._util.text import aligned, count, printable
from flowscore.cli.parser import Argument, command
from flowscore.cli.printing import default_output, say, tell, with_flags
from flowscore.datasets import SERVERS
from flowscore.files.tree import stem

_ANY = "a flow file, a folder or an archive"
_SERVER = Argument("--dataset", "NAME", ", ".join(SERVERS), choices=SERVERS)


@command("info", Argument("paths", "FILE", _ANY, "+"), more=("json",))
def info(paths: list[str], json: bool, **options: Any) -> int:
    """describe a flow file, a folder or an archive

    examples:
      flowscore info 000010_10.png
      flowscore info data/Sintel runs/raft.zip
    """
    entries = []
    for path in paths:
        try:
            entries.append(facts := fs.info(path, **options))
            facts |= {"problem": with_flags(facts["problem"])} if "problem" in facts else {}
        except fs.FlowscoreError as error:
            entries.append({"path": path, "error": with_flags(error)})
            tell("error", error)
    good = [entry for entry in entries if "error" not in entry]
    if json:
        print(dumps(entries, indent=2))
    elif good:
        print("\n\n".join(map(_block, good)))
    return int(len(good) < len(entries))


def _block(facts: dict[str, Any]) -> str:
    lines = [printable(facts["path"]), aligned(list(_rows(facts)), left=(0, 1))]
    if "description" in facts and not facts["named_like"]:
        lines += ["", "If this is ground truth, here is a start for a flowscore.toml in its root:", ""]
        lines += map(printable, facts["description"].splitlines())
    return "\n".join(lines)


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


@command("show", Argument("flows", "FILE", "a flow file or a scene's folder, which may lie inside an archive", "+"))
def show(flows: list[str], output: str = "", **options: Any) -> None:
    """draw flow and errors as a picture, as <name>.show.png by default

    Each file gets a row in Middlebury's colours. With --gt, a row is the prediction, the ground
    truth and the error in KITTI's colours. All flow shares one scale, and unknown pixels are black.
    Folders of one scene make an animation.

    examples:
      flowscore show frame_0001.flo
      flowscore show raft.flo ours.flo --gt truth.flo -o figure.png
      flowscore show preds.zip/000010_10.png --gt flow_occ/000010_10.png --dilate --max-speed 50
      flowscore show runs/raft/final/cave_2 --gt Sintel/training/flow/cave_2 -o cave.gif
    """
    output = output or default_output(
        f"{stem(os.path.basename(os.path.abspath(flows[0])))}.show.png", options["overwrite"]
    )
    fs.show(*flows, output=output, **options)
    say(output)


@command("convert", Argument("src", "SRC", _ANY), Argument("dst", "DST", "the new file, or with --to a folder"))
def convert(dst: str, clamp: bool, **options: Any) -> None:
    """convert a flow file or a whole tree to another format

    examples:
      flowscore convert a.pfm a.flo
      flowscore convert preds.zip preds-png --to png
      flowscore convert dsec/ dsec-flo/ --to flo --src-encoding dsec
    """
    done = fs.convert(dst=dst, clamp=clamp, progress=sys.stderr.isatty(), **options)
    for note in done.notes:
        tell("note", note)
    say(f"wrote {count(done.files, 'file')} to {dst}" + f", clamping {count(done.clamped, 'pixel')}" * clamp)


@command("check", Argument("pred", "PRED", "the zip to upload, or the folder that it is made from"), _SERVER)
def check(pred: str, dataset: str, **options: Any) -> int:
    """test a submission against a benchmark server's rules, and list every problem

    examples:
      flowscore check kitti_submission.zip --dataset kitti2015
      flowscore check sintel_submission/ --dataset sintel
    """
    problems = fs.check(pred, dataset, **options)
    verdict = count(len(problems), "problem") if problems else "no problem"
    # Rounded down, so that 100 means no gap at all.
    density = "" if problems.density is None else f", density {math.floor(100 * problems.density) / 100:.2f} %"
    say(f"{pred}: {verdict} for {dataset}{density}", *(f"- {with_flags(line)}" for line in problems))
    return int(bool(problems))


@command(
    "pack",
    Argument("pred", "PRED", "a folder or an archive of predictions for the test split, in any format and naming"),
    _SERVER,
    Argument("--output", "OUT", "the zip to write, or the folder for the benchmark's own program"),
)
def pack(clamp: bool, **options: Any) -> None:
    """build a submission for a benchmark's server

    Where only the benchmark's own program can make the upload, this builds and checks the
    folder that the program takes, and prints its command.

    examples:
      flowscore pack preds/ --dataset kitti2015 -o upload.zip
      flowscore pack preds.tar.gz --dataset sintel -o sintel-upload
    """
    done = fs.pack(clamp=clamp, progress=sys.stderr.isatty(), **options)
    clamping = f", clamping {count(done.clamped, 'pixel')}" * clamp
    say(f"wrote and checked {done.path}: {count(done.files, 'file')}{clamping}")
    if done.command:
        say("Make the upload with the benchmark's own program:", f"  {done.command}")
