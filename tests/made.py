"""Made-up flow, and trees of it in each dataset's layout. Files are written by NumPy and OpenCV, not by flowscore."""

import struct
import zlib
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

HEIGHT, WIDTH = 20, 30


def pair(seed=0, height=HEIGHT, width=WIDTH):
    """A prediction and its ground truth, in steps of 1/64 so that a PNG holds them, in every speed bin."""
    random = np.random.default_rng(seed)
    gt = random.normal(size=(height, width, 2)) * random.choice([2, 15, 70], size=(height, width, 1))
    pred = gt + random.normal(size=gt.shape) * random.choice([0.2, 1, 4], size=(height, width, 1))
    return tuple(np.float32(np.round(flow * 64) / 64) for flow in (pred, gt))


def off(flow, error):
    """A prediction whose error is exactly `error` at every pixel."""
    return flow + np.float32([error, 0])


def tree(root, error=0, names=("a/0001", "a/0002", "b/0001", "b/0002")):
    """Ground truth, or with an `error` its prediction."""
    for seed, name in enumerate(names):
        flo(Path(root, f"{name}.flo"), off(pair(seed)[1], error))
    return Path(root)


def flags(seed, share=0.5, height=HEIGHT, width=WIDTH):
    return np.random.default_rng(seed).random((height, width)) < share


def without(flow, unknown):
    return np.where(unknown[..., None], np.float32("nan"), flow)


def put(path, data):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def flo_bytes(flow):
    return b"PIEH" + struct.pack("<ii", flow.shape[1], flow.shape[0]) + np.asarray(flow, "<f4").tobytes()


def flo(path, flow):
    return put(path, flo_bytes(flow))


def npy(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)


def flo5(path, flow, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_dataset("flow", data=flow, **(options or {"compression": "gzip", "compression_opts": 5}))
    return path


def image(path, pixels):
    return put(path, cv2.imencode(Path(path).suffix, pixels)[1].tobytes())


def kitti_levels(flow, scale=64):
    """R, G and B."""
    valid = ~np.isnan(flow).any(axis=-1, keepdims=True)
    return np.concatenate([np.nan_to_num(flow) * scale + 32768, valid], axis=-1).astype(np.uint16)


def kitti(path, flow, scale=64):
    return image(path, kitti_levels(flow, scale)[..., ::-1])


def mask(path, flags):
    return image(path, flags.astype(np.uint8) * 255)


def picture(path):
    return image(path, np.full((HEIGHT, WIDTH, 3), 9, np.uint8))


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png_bytes(width, height, depth, colour, data, interlaced=False, extra=b""):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    packed = zlib.compress(data)
    body = b"".join(png_chunk(b"IDAT", packed[start : start + 97]) for start in range(0, len(packed), 97))
    return b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + extra + body + png_chunk(b"IEND", b"")


def filtered(rows, pixel, kinds):
    """Rows of bytes as PNG stores them, with the filters `kinds` in turn."""
    rows = rows.astype(int)
    left = np.pad(rows, ((0, 0), (pixel, 0)))[:, :-pixel]
    up, corner = (np.pad(part, ((1, 0), (0, 0)))[:-1] for part in (rows, left))
    candidates = np.stack([left, up, corner])
    paeth = np.choose(abs(left + up - corner - candidates).argmin(axis=0), candidates)
    predictions = [0 * rows, left, up, (left + up) // 2, paeth]
    kinds = np.resize(kinds, len(rows))
    return b"".join(bytes([kind, *(rows[y] - predictions[kind][y]) % 256]) for y, kind in enumerate(kinds))


def generic_tree(root, frames=4, seed=0):
    """Writes gt/ and pred/, and returns the pairs by id."""
    pairs = {f"scene{index % 2}/{index:03d}": pair(seed + index) for index in range(frames)}
    for name, (pred, gt) in pairs.items():
        flo(root / f"pred/{name}.flo", pred)
        flo(root / f"gt/{name}.flo", gt)
    return dict(sorted(pairs.items()))


def downloads(root):
    """A frame of Sintel and of KITTI 2015 with its images, large enough for RAFT."""
    pixels = np.random.default_rng(0).integers(0, 256, (130, 140, 3), np.uint8)
    flo(f"{root}/Sintel/training/flow/alley_1/frame_0001.flo", gt := pair(0, 130, 140)[1])
    kitti(f"{root}/KITTI/training/flow_occ/000000_10.png", gt)
    for end in (0, 1):
        image(f"{root}/Sintel/training/final/alley_1/frame_000{1 + end}.png", pixels)
        for split in ("training", "testing"):
            image(f"{root}/KITTI/{split}/image_2/000000_1{end}.png", pixels)


def lab(description):
    """The folders that docs/own-data.md speaks of."""
    put("lab/flowscore.toml", description.encode())
    for seed, (scene, frame) in enumerate((scene, f"{n:06d}") for scene in ("dock", "pier") for n in range(3)):
        pred, gt = pair(seed)
        npy(f"lab/{scene}/flow/{frame}.npy", gt)
        npy(f"lab/{scene}/water/{frame}.npy", flags(seed))
        mask(f"lab/{scene}/valid/{frame}.png", flags(seed + 9))
        flo(f"raft/{scene}/{frame}.flo", pred)
        flo(f"dis/{scene}/{frame}.flo", 2 * pred - gt)


SINTEL_IDS = [f"{scene}/frame_{number:04d}" for scene in ("alley_1", "ambush_2") for number in (1, 2, 3)]


def sintel_tree(root, ids=SINTEL_IDS):
    """Writes gt/ and pred/, and returns clean, final, gt, occluded and invalid by id."""
    frames = {}
    for seed, name in enumerate(ids):
        clean, gt = pair(seed)
        frames[name] = clean, 2 * clean - gt, gt, flags(seed, 0.2), flags(seed + 100, 0.1)
        flo(root / f"pred/clean/{name}.flo", clean)
        flo(root / f"pred/final/{name}.flo", frames[name][1])
        flo(root / f"gt/training/flow/{name}.flo", gt)
        mask(root / f"gt/training/occlusions/{name}.png", frames[name][3])
        mask(root / f"gt/training/invalid/{name}.png", frames[name][4])
    return frames


def kitti_tree(root, year=2015, frames=3):
    """Writes gt/ and pred/, and returns pred, occ, noc and foreground by id."""
    made = {}
    (root / "gt/training" / ("image_2" if year == 2015 else "image_0")).mkdir(parents=True)
    for seed in range(frames):
        name, (pred, gt) = f"{seed:06d}_10", pair(seed)
        occ = without(gt, flags(seed, 0.2 + 0.2 * (seed % 3)))
        # In 2012, flow_noc is not just flow_occ with fewer pixels.
        noc = without(occ + (year == 2012) * flags(seed + 50, 0.1)[..., None], flags(seed + 100, 0.3))
        made[name] = pred, occ, np.float32(noc), flags(seed + 200, 0.3)
        kitti(root / f"pred/{name}.png", pred)
        kitti(root / f"gt/training/flow_occ/{name}.png", occ)
        kitti(root / f"gt/training/flow_noc/{name}.png", noc)
        if year == 2015:
            image(root / f"gt/training/obj_map/{name}.png", made[name][3].astype(np.uint8) * (1 + seed % 9))
    return made


def assert_figures(metrics, expected, rel=1e-6):
    assert {key: metrics[key] for key in expected} == pytest.approx(expected, rel=rel)


def assert_same_bits(first, second):
    assert (first.metrics, first.signature, first.tallies) == (second.metrics, second.signature, second.tallies)
