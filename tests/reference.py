"""The definitions in plain NumPy. Nothing here uses flowscore."""

import numpy as np


def known(flow):
    return (np.abs(flow) <= 1e9).all(axis=-1)


def errors(pred, gt, valid=None):
    """The error and the true speed of each scored pixel, and which pixels those are. A hole's error is NaN."""
    real = np.float64 if np.float64 in (pred.dtype, gt.dtype) else np.float32
    pred, gt = pred.astype(real), gt.astype(real)
    scored = known(gt) if valid is None else known(gt) & (valid != 0)
    pred, gt = pred[scored], gt[scored]
    with np.errstate(all="ignore"):
        e = np.sqrt(np.sum((pred - gt) ** 2, axis=-1))
    return np.where(known(pred), e, real("nan")), np.linalg.norm(gt, axis=-1), scored


def outliers(e, m, rule="paper"):
    with np.errstate(all="ignore"):
        if rule == "devkit":
            return ~((e <= 3) | (e / m < e.dtype.type(0.05)))
        if rule == "spring":
            return ~((e <= 3) | (e <= 0.05 * m))
        return ~((e < 3) | (e < 0.05 * m))


def mean(values):
    return float(np.mean(values, dtype=np.float64)) if len(values) else None


def percent(flags):
    return 100 * int(np.count_nonzero(flags)) / len(flags) if len(flags) else None


def common(pairs, rule="paper"):
    """The keys of every dataset but `aee` and `fl_all`, from (pred, gt) or (pred, gt, valid) for each frame."""
    frames = [errors(*pair)[:2] for pair in pairs]
    e, m = (np.concatenate(side) for side in zip(*frames, strict=True))
    return {
        "frames": len(frames),
        "pixels": len(e),
        "aee_pooled": mean(e),
        "aee_per_image": mean([mean(e) for e, _ in frames if len(e)]),
        "fl_all_pooled": percent(outliers(e, m, rule)),
        "fl_all_per_image": mean([percent(outliers(e, m, rule)) for e, m in frames if len(e)]),
        **{f"bad_{limit}px": percent(~(e <= limit)) for limit in (1, 3, 5)},
    }


def occluded(frames):
    """KITTI's figures of the pixels that flow_noc lacks, from pred, occ and noc for each frame."""
    e, m = map(np.concatenate, zip(*(errors(pred, occ, ~known(noc))[:2] for pred, occ, noc in frames), strict=True))
    return {
        "aee_occluded": mean(e),
        "fl_all_occluded": percent(outliers(e, m, "devkit")),
        "bad_1px_occluded": percent(e > 1),
    }


def fill(flow):
    """KITTI's background interpolation, pixel by pixel."""
    flow = flow.copy()
    for row in flow:
        have = np.flatnonzero(known(row))
        for x in np.flatnonzero(~known(row)) if len(have) else ():
            ends = [*have[have < x][-1:], *have[have > x][:1]]
            row[x] = row[ends].min(axis=0)
    for column in flow.transpose(1, 0, 2):
        if len(have := np.flatnonzero(known(column))):
            column[: have[0]], column[have[-1] :] = column[have[0]], column[have[-1]]
    return np.nan_to_num(flow)
