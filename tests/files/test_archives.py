import gzip
import io
import os
import shutil
import struct
import subprocess
import tarfile
import tempfile
import zipfile

import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import errors


def shell(command):
    def make(folder, cwd):
        for program in {
            word
            for word in ("zip", "tar", "bsdtar", "7z", "zstd", "xz", "bzip2", "gzip", "split")
            if f"{word} " in command
        }:
            if not shutil.which(program):
                pytest.skip(f"{program} is not installed")
        subprocess.run(command.format(folder), shell=True, cwd=cwd, check=True, capture_output=True)

    return make


def python_zip(method, zip64=False):
    def make(folder, cwd):
        with zipfile.ZipFile(cwd / f"{folder}.zip", "w", method) as archive:
            for path in sorted((cwd / folder).rglob("*.*"), reverse=True):
                with archive.open(path.relative_to(cwd / folder).as_posix(), "w", force_zip64=zip64) as member:
                    member.write(path.read_bytes())

    return make


def python_tar(kind):
    def make(folder, cwd):
        with tarfile.open(cwd / f"{folder}.tar.{kind}".rstrip("."), f"w:{kind}") as archive:
            for path in np.random.default_rng(0).permutation(sorted((cwd / folder).rglob("*.*"))):
                archive.add(path, f"./{'long' * 40}/{path.relative_to(cwd / folder).as_posix()}")

    return make


def zstd_zip(folder, cwd):
    with zipfile.ZipFile(cwd / f"{folder}.zip", "w", zipfile.ZIP_ZSTANDARD) as archive:
        for path in sorted((cwd / folder).rglob("*.*")):
            archive.write(path, path.relative_to(cwd))


MAKERS = {
    "zip": shell("zip -qr {0}.zip {0}"),
    "zip stored": shell("zip -qr0 {0}.zip {0}"),
    "zip zip64": shell("zip -qr -fz {0}.zip {0}"),
    "zip to a pipe": shell("zip -qr - {0} | cat > {0}.zip"),
    "7-Zip deflate": shell("7z a -tzip {0}.zip {0}"),
    "7-Zip deflate64": shell("7z a -tzip -mm=Deflate64 {0}.zip {0}"),
    "7-Zip tar": shell("7z a -ttar {0}.tar {0}"),
    "zip zstd": zstd_zip,
    "tar": shell("tar cf {0}.tar {0}"),
    "tar gzip": shell("tar czf {0}.tgz -C {0} ."),
    "tar gzip padded": shell("(tar c {0} | gzip ; head -c 999 /dev/zero) > {0}.tar.gz"),
    "tar gzip padded by a byte": shell("(tar c {0} | gzip ; head -c 1 /dev/zero) > {0}.tar.gz"),
    "tar gzip in pieces": shell("tar c {0} | split -b 30000 --filter=gzip > {0}.tar.gz"),
    "tar zstd": shell("tar c {0} | zstd --long=28 > {0}.tar.zst"),
    "tar xz": shell("tar c {0} | xz > {0}.tar.xz"),
    "tar bzip2": shell("tar c {0} | bzip2 > {0}.tar.bz2"),
    "tar v7": shell("tar cf {0}.tar --format=v7 {0}"),
    "tar v7 gzip": shell("tar czf {0}.tgz --format=v7 {0}"),
    "tar labelled": shell("tar cf {0}.tar --label=mine {0}"),
    "tar labelled gzip": shell("tar czf {0}.tgz --label=mine {0}"),
    "tar pax labelled": shell("tar cf {0}.tar --format=pax --label=mine {0}"),
    **{
        f"bsdtar {kind} to a pipe": shell(f"bsdtar --{kind} -cf - {{0}} | cat > {{0}}.tar.{end}")
        for kind, end in (("gzip", "gz"), ("bzip2", "bz2"), ("zstd", "zst"), ("xz", "xz"))
    },
    **{
        f"tar {kind} in padded pieces": shell(
            f"(tar c {{0}} | split -b 30000 --filter='{kind} ' ; head -c 999 /dev/zero) > {{0}}.tar.{end}"
        )
        for kind, end in (("bzip2", "bz2"), ("zstd", "zst"), ("xz", "xz"))
    },
    "zip after a script": shell("(echo exit; zip -qr - {0}) | cat > {0}.zip"),
    "zip after a script, adjusted": shell("(echo exit; zip -qr - {0}) | cat > {0}.zip; zip -qA {0}.zip"),
    "python stored": python_zip(zipfile.ZIP_STORED),
    "python deflate zip64": python_zip(zipfile.ZIP_DEFLATED, zip64=True),
    "python zip bzip2": python_zip(zipfile.ZIP_BZIP2),
    **{f"python tar {kind}": python_tar(kind) for kind in ("", "gz", "xz", "bz2")},
}


def archived(kind, folder):
    MAKERS[kind](folder.name, folder.parent)
    (path,) = folder.parent.glob(f"{folder.name}.*")
    return path


@pytest.mark.parametrize("kind", MAKERS)
def test_every_archive_gives_the_folders_bits(tmp_path, kind, monkeypatch):
    made.sintel_tree(tmp_path)
    large = made.pair(0, 150, 170)
    for name, flow in (("pred/clean", large[0]), ("pred/final", large[0] + 1), ("gt/training/flow", large[1])):
        made.flo(tmp_path / name / "cave_2/frame_0001.flo", flow)
    made.mask(tmp_path / "gt/training/occlusions/cave_2/frame_0001.png", made.flags(0, 0.3, 150, 170))
    made.picture(tmp_path / "pred/clean/alley_1/frame0.png")
    made.put(tmp_path / "pred/clean/alley_1/._frame_0001.flo", b"junk")
    expected = fs.evaluate(tmp_path / "pred", tmp_path / "gt")
    pred, gt = archived(kind, tmp_path / "pred"), archived(kind, tmp_path / "gt")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    for threads in (1, 3):
        result = fs.evaluate(pred, gt, threads=threads)
        made.assert_same_bits(result, expected)
    assert (result.name, result.notes, os.listdir(tmp_path / "temporary")) == ("pred", [], [])


@pytest.mark.parametrize("kind", ["python stored", "python tar ", "python tar gz"])
def test_other_formats_inside_archives(tmp_path, kind):
    pairs = made.generic_tree(tmp_path, 5)
    expected = fs.evaluate(tmp_path / "pred", tmp_path / "gt")
    for format, (name, (pred, _)) in zip(("png", "pfm", "npy", "npz", "flo5"), pairs.items(), strict=True):
        (tmp_path / f"pred/{name}.flo").unlink()
        fs.write(tmp_path / f"pred/{name}.{format}", pred)
    made.assert_same_bits(fs.evaluate(archived(kind, tmp_path / "pred"), archived(kind, tmp_path / "gt")), expected)


def test_a_member_too_large_to_queue(tmp_path):
    gt = np.resize(made.pair()[1], (1600, 2000, 2))
    made.flo(tmp_path / "gt/a.flo", gt)
    made.flo(tmp_path / "pred/a.flo", gt + np.float32([0, 0.5]))
    assert fs.evaluate(archived("python tar gz", tmp_path / "pred"), tmp_path / "gt").metrics["aee"] == 0.5


@pytest.fixture
def sweep(tmp_path):
    """Three runs in all/, whose errors are 10, 2 and 1."""
    for name, (_, gt) in made.generic_tree(tmp_path).items():
        for step in (10, 2, 1):
            made.flo(tmp_path / f"all/ckpt_{step}/{name}.flo", gt + np.float32([step, 0]))
    return tmp_path / "all"


@pytest.mark.parametrize("suffix", ["zip", "tar", "gztar"])
def test_paths_and_globs_inside_an_archive(tmp_path, sweep, suffix):
    path, gt = shutil.make_archive(sweep, suffix, sweep), tmp_path / "gt"
    results = fs.evaluate_many([f"{path}/ckpt_*", f"{path}/ckpt_2/"], gt, name=None)
    assert [result.metrics["aee"] for result in results] == [1, 2, 10, 2]
    assert [result.name for result in fs.evaluate_many(f"{path}/ckpt_*", gt)] == ["ckpt_1", "ckpt_2", "ckpt_10"]
    assert fs.evaluate(f"{path}/ckpt_1/scene0/000.flo", gt / "scene0/000.flo").metrics["aee"] == 1
    np.testing.assert_array_equal(fs.read(f"{path}/ckpt_1/scene0/000.flo"), fs.read(sweep / "ckpt_1/scene0/000.flo"))
    for inside in ("ckpt_3", "epoch*"):
        with pytest.raises(FileNotFoundError, match="no such folder"):
            fs.evaluate(f"{path}/{inside}", gt)
    with pytest.raises(FileNotFoundError, match="no such"):
        fs.read(f"{path}/ckpt_1/none.flo")
    with pytest.raises(errors.PairingError, match="more than one run"):
        fs.evaluate(path, gt)
    with pytest.raises(errors.OptionError, match="matches 3 runs"):
        fs.evaluate(f"{path}/ckpt_*", gt)


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="counts bytes as Linux reports them")
def test_a_compressed_tar_is_read_once_for_all_its_runs(tmp_path, sweep):
    def bytes_read():
        with open("/proc/self/io") as file:
            return int(file.readline().split()[1])

    made.put(sweep / "ckpt_1/weights.bin", np.random.default_rng(0).bytes(8_000_000))
    path = shutil.make_archive(sweep, "gztar", sweep)
    before = bytes_read()
    assert len(fs.evaluate_many(f"{path}/ckpt_*", tmp_path / "gt")) == 3
    assert 8_000_000 < bytes_read() - before < 12_000_000


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_links(tmp_path):
    made.generic_tree(tmp_path)
    expected = fs.evaluate(tmp_path / "pred", tmp_path / "gt")
    (tmp_path / "pred/scene1").rename(tmp_path / "elsewhere")
    (tmp_path / "pred/scene1").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "pred/scene0/loop").symlink_to(tmp_path / "pred")
    (tmp_path / "pred/self").symlink_to("self")
    (tmp_path / "pred/latest.log").symlink_to("gone")
    made.assert_same_bits(fs.evaluate(tmp_path / "pred", tmp_path / "gt"), expected)

    made.flo(tmp_path / "linked/store/x", fs.read(tmp_path / "gt/scene0/000.flo"))
    (tmp_path / "linked/scene0").mkdir()
    (tmp_path / "linked/scene0/000.flo").symlink_to("../store/x")
    assert (
        fs.evaluate(
            shutil.make_archive(tmp_path / "a", "tar", tmp_path / "linked"), tmp_path / "gt", partial=True
        ).metrics["aee"]
        == 0
    )
    with pytest.raises(errors.FormatError, match="is a link"):
        fs.evaluate(shutil.make_archive(tmp_path / "a", "gztar", tmp_path / "linked"), tmp_path / "gt", partial=True)

    (tmp_path / "elsewhere/001.flo").unlink()
    os.mkfifo(tmp_path / "elsewhere/001.flo")
    with pytest.raises(errors.FormatError, match="not a regular file"):
        fs.evaluate(tmp_path / "pred", tmp_path / "gt")


FLO = made.flo_bytes(made.pair()[0])


@pytest.fixture
def gt(tmp_path):
    return made.flo(tmp_path / "gt/x.flo", made.pair()[1]).parent


def of_members(path, *members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members:
                archive.writestr(name, data)
    else:
        with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
            for name, data in members:
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    return path


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tgz"])
def test_odd_member_names(tmp_path, gt, name):
    with pytest.raises(errors.PairingError, match=r"holds x\.flo more than once"):
        fs.evaluate(of_members(tmp_path / name, ("x.flo", FLO), ("./x.flo", FLO)), gt)
    with pytest.raises(errors.PairingError, match=r"holds x\.flo more than once"):
        fs.evaluate(of_members(tmp_path / name, ("x.flo", FLO), ("x.flo", FLO)), gt)
    for member in ("../x.flo", "/x.flo", "a/../../../x.flo", "run\\x.flo"):
        with tempfile.TemporaryDirectory(dir=tmp_path) as folder:
            assert fs.evaluate(of_members(tmp_path / name, (member, FLO)), gt).metrics["aee"] == fs.aee(*made.pair())
            fs.convert(tmp_path / name, f"{folder}/out", to="npy")
            assert os.listdir(folder) == ["out"]
        assert sorted(os.listdir(tmp_path)) == [name, "gt"]


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tgz"])
def test_cut_archives(tmp_path, gt, name):
    whole = of_members(tmp_path / name, ("x.flo", FLO), ("y.flo", FLO)).read_bytes()
    for length in [600, 5632, 6144, 11264] if name == "a.tar" else [30, len(whole) // 2, len(whole) - 5]:
        with pytest.raises(errors.FormatError, match=f"{name}.*cut short"):
            fs.evaluate(made.put(tmp_path / name, whole[:length]), gt, partial=True)


def test_checksums_are_verified(tmp_path, gt):
    other = FLO[:-1] + bytes([FLO[-1] ^ 1])
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("run/x.flo", FLO)
    made.put(tmp_path / "a.zip", (tmp_path / "a.zip").read_bytes().replace(FLO, other))
    with pytest.raises(errors.FormatError, match=r"a\.zip/run/x\.flo: .*checksum"):
        fs.evaluate(tmp_path / "a.zip", gt)
    made.put(
        tmp_path / "a.tgz",
        gzip.compress(of_members(tmp_path / "a.tar", ("x.flo", FLO)).read_bytes(), 0).replace(FLO, other),
    )
    for pair in ((tmp_path / "a.tgz", gt), (gt, tmp_path / "a.tgz")):
        with pytest.raises(errors.FormatError, match=r"a\.tgz: .*checksum"):
            fs.evaluate(*pair)


def test_a_member_that_inflates_past_its_size(tmp_path, gt):
    data = of_members(tmp_path / "a.zip", ("x.flo", FLO + bytes(100_000_000))).read_bytes()
    made.put(tmp_path / "a.zip", data.replace(struct.pack("<I", len(FLO) + 100_000_000), struct.pack("<I", len(FLO))))
    with pytest.raises(errors.FormatError, match="inflates past its declared size of 4812"):
        fs.evaluate(tmp_path / "a.zip", gt)


def test_a_tar_header_that_never_ends(tmp_path, gt):
    with pytest.raises(errors.FormatError, match="16 MiB of headers"):
        fs.evaluate(of_members(tmp_path / "a.tgz", ("n" * 20_000_000, FLO)), gt)


@pytest.mark.parametrize("command", ["zip -qr -P secret {0}.zip {0}", "7z a -tzip -psecret -mem=AES256 {0}.zip {0}"])
def test_an_encrypted_zip(tmp_path, gt, command):
    shell(command)("gt", tmp_path)
    with pytest.raises(errors.FormatError, match=r"gt\.zip/gt/x\.flo: the member is encrypted"):
        fs.evaluate(tmp_path / "gt.zip", gt)


def test_a_compressed_file_that_is_no_tar(tmp_path, gt):
    with pytest.raises(errors.FormatError, match="holds no tar archive"):
        fs.evaluate(made.put(tmp_path / "x.flo.gz", gzip.compress(FLO)), gt)


@pytest.mark.parametrize("second_spelling", [False, True])
def test_names_in_a_code_page(here, second_spelling):
    scene, stored = ("сцена", "сцена".encode("cp866")) if second_spelling else ("süden", "süden".encode("cp437"))
    made.tree("gt", names=[f"{scene}/1", "b/1"])
    with zipfile.ZipFile("pred.zip", "w") as archive:
        entry, spelt = zipfile.ZipInfo("#####/1.flo"), f"{scene}/1.flo".encode()
        if second_spelling:
            entry.extra = struct.pack("<HHBI", 0x7075, 5 + len(spelt), 1, zipfile.crc32(stored + b"/1.flo")) + spelt
        archive.writestr(entry, made.flo_bytes(made.off(made.pair(0)[1], 1)))
        archive.writestr("b/1.flo", made.flo_bytes(made.off(made.pair(1)[1], 3)))
    made.put("pred.zip", (here / "pred.zip").read_bytes().replace(b"#####/", stored + b"/"))
    assert fs.evaluate("pred.zip", "gt").metrics["aee"] == 2


@pytest.mark.parametrize("part", ["pred.zip", "pred.z01"])
def test_a_split_zip_is_named_as_such(here, part):
    made.flo("pred/a.flo", made.pair(0, 150, 150)[0])
    shell("zip -qr0 -s 64k {0}.zip {0}")("pred", here)
    with pytest.raises(errors.FormatError, match="one part of a split zip"):
        fs.evaluate(part, made.tree("gt"))


@pytest.mark.parametrize(
    "flags", ["--format=gnu", "--format=pax", "--format=pax -z", "--format=pax --sparse-version=0.1"]
)
def test_a_sparse_member_is_named_as_such(here, flags):
    made.flo("gt/a.flo", np.ones((300, 300, 2)))
    os.truncate(made.put("pred/a.flo", made.flo_bytes(np.ones((300, 300, 2)))[:12]), 12 + 8 * 300 * 300)
    shell(f"tar cf {{0}}.tar --sparse {flags} {{0}}")("pred", here)
    with pytest.raises(errors.FormatError, match=r"pred/a\.flo: the member is stored sparse"):
        fs.evaluate("pred.tar", "gt")


@pytest.mark.parametrize("kind", ["", "gz"])
def test_the_limit_on_a_members_name(here, kind):
    for depth in (2000, 2050):
        with tarfile.open(f"{depth}.tar", f"w:{kind}") as archive:
            archive.add(made.tree("pred", 1), "/".join("d" * depth))
    assert fs.evaluate("2000.tar", made.tree("gt")).metrics["aee"] == 1
    with pytest.raises(errors.FormatError, match="over the limit of 4096"):
        fs.evaluate("2050.tar", "gt")
