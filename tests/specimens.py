"""One small, sound file of each format and archive kind. Run as a script, it seeds the fuzzers' corpus folders."""

import io
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import made
import numpy as np

import flowscore as fs

FLOW = made.without(made.pair(0, 5, 7)[1], made.flags(0, 0.2, 5, 7))


def specimens():
    """File names and their bytes. Each archive holds FLOW as a.flo."""
    with tempfile.TemporaryDirectory() as folder:
        folder = Path(folder)
        for format in ("flo", "png", "pfm", "npy", "npz", "flo5"):
            fs.write(folder / f"a.{format}", FLOW)
        np.savez_compressed(folder / "planes.npz", u=FLOW[..., 0], v=FLOW[..., 1], valid=np.ones((5, 7), bool))
        for name, method in (
            ("stored", zipfile.ZIP_STORED),
            ("deflate", zipfile.ZIP_DEFLATED),
            ("bzip2", zipfile.ZIP_BZIP2),
        ):
            with zipfile.ZipFile(folder / f"{name}.zip", "w", method) as archive:
                archive.writestr(zipfile.ZipInfo("a.flo"), (folder / "a.flo").read_bytes(), method)
        for kind in ("", "gz", "xz", "bz2"):
            with tarfile.open(folder / f"a.tar.{kind}".rstrip("."), f"w:{kind}") as archive:
                entry = tarfile.TarInfo("a.flo")
                entry.size = (folder / "a.flo").stat().st_size
                archive.addfile(entry, io.BytesIO((folder / "a.flo").read_bytes()))
        return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def seed(corpus):
    files = specimens()
    for target, tag in (("flo", 4), ("png", 0), ("pfm", 2), ("npy", 6), ("npz", 0)):
        made.put(corpus / target / "sound", files[f"a.{target}"][tag:])
    plane = io.BytesIO()
    np.save(plane, np.ones((2, 3), ">f2"))
    made.put(corpus / "npy/mask", plane.getvalue()[6:])
    made.put(corpus / "npz/planes", b"\xfe".join([plane.getvalue()] * 3))
    made.put(corpus / "npz/masked", files["a.npy"] + b"\xfe" + plane.getvalue())
    for name, data in files.items():
        if ".tar" in name or name.endswith(".zip"):
            made.put(corpus / "archive" / name, data[:2048])


if __name__ == "__main__":
    seed(Path(sys.argv[1]))
