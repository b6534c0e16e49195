"""Tensors and a network on an NVIDIA GPU."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from harness import Call, Race, Unavailable, limit, race
from models import sintel
from samples import Samples

import flowscore as fs


def pytorch() -> Any:
    import torch

    if not torch.cuda.is_available():
        raise Unavailable("PyTorch finds no GPU")
    return torch


def tensors(samples: Samples, frames: int = 1) -> list[Any]:
    """A prediction, its ground truth and a mask."""
    torch = pytorch()
    flows = [flow.transpose(2, 0, 1) for flow in samples.frame()]
    valid = np.random.default_rng(0).random(flows[0].shape[1:]) < 0.9
    return [torch.from_numpy(np.stack([array] * frames)).contiguous().cuda() for array in (*flows, valid)]


def eager(p: Any, g: Any, valid: Any) -> tuple[float, float]:
    e, m = ((p - g) ** 2).sum(dim=1).sqrt(), (g**2).sum(dim=1).sqrt()
    return e[valid].mean().item(), 100 * ((e > 3.0) & (e / m > 0.05))[valid].float().mean().item()


def updating(collector: Any, *batch: Any) -> Call:
    """The call returns the figures of the first update, since working them out is no part of one."""
    collector.update(*batch)
    figures = collector.result().metrics
    return lambda: (collector.update(*batch), figures["aee"], figures["fl_all"])[1:]


@race("`update`, a Sintel frame and its mask on a GPU", "eager PyTorch on the GPU", 1)
def gpu_update(samples: Samples, work: Path) -> Race:
    batch = tensors(samples)
    return updating(fs.Accumulator(), *batch), lambda: eager(*batch)


@race("the same with `FlowMetric`", "eager PyTorch on the GPU", 1)
def gpu_metric(samples: Samples, work: Path) -> Race:
    batch = tensors(samples)
    from flowscore.torch import FlowMetric

    return updating(FlowMetric().cuda(), *batch), lambda: eager(*batch)


@race("`update`, eight such frames", "eager PyTorch on the GPU", 1)
def gpu_batch(samples: Samples, work: Path) -> Race:
    batch = tensors(samples, 8)
    return updating(fs.Accumulator(), *batch), lambda: eager(*batch)


@race("`update`, with only the prediction on the GPU", "eager PyTorch on the host, as in RAFT's code", 2)
def gpu_prediction(samples: Samples, work: Path) -> Race:
    p, g, valid = tensors(samples)
    g, valid = g.cpu(), valid.cpu()
    return updating(fs.Accumulator(), p, g, valid), lambda: eager(p.cpu(), g, valid)


@limit("time added to torchvision's RAFT on a GPU, on a pass of Sintel, saving included", 5, "%")
def gpu_overhead(samples: Samples, work: Path) -> float:
    torch = pytorch()
    from torchvision.models.optical_flow import raft_large

    from flowscore.torch import Network

    sintel(samples, work / "gt", 1041)
    model, images = raft_large().cuda().eval(), torch.rand(2, 1, 3, 440, 1024, device="cuda")

    def alone(calls: int) -> float:
        start = time.perf_counter()
        with torch.no_grad():
            for _ in range(calls):
                model(*images)
                torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    alone(5)
    before, start = alone(100), time.perf_counter()
    fs.evaluate_model(Network(model), work / "gt", save=work / "saved", output=work / "results")
    ours = (time.perf_counter() - start) / 1041
    return 100 * (2 * ours / (before + alone(100)) - 1)
