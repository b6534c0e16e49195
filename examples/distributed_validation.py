"""A PyTorch validation loop in two processes, on the gloo back end.

    python examples/distributed_validation.py

The sampler repeats one of the seven frames to give both ranks four. The accumulator counts it once.
"""

import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler

import flowscore as fs

RANKS = 2


def make_frames() -> list[dict]:
    """Stands in for a dataset: two stacked images, their flow, where that is valid, and the frame's name."""
    random = torch.Generator().manual_seed(0)
    return [
        {
            "images": torch.rand(6, 48, 64, generator=random),
            "flow": 2 * torch.randn(2, 48, 64, generator=random),
            "valid": (torch.rand(48, 64, generator=random) < 0.8).float(),
            "name": f"{number:06d}_10.png",
        }
        for number in range(7)
    ]


def model(images: torch.Tensor) -> torch.Tensor:
    """Stands in for a network."""
    return images[:, :2] - images[:, 3:5]


def validate(rank: int, rendezvous: str) -> None:
    dist.init_process_group("gloo", init_method=rendezvous, rank=rank, world_size=RANKS)
    frames = make_frames()
    loader = DataLoader(frames, batch_size=3, sampler=DistributedSampler(frames, shuffle=False))

    accumulator = fs.Accumulator("kitti2015")
    for batch in loader:
        accumulator.update(model(batch["images"]), batch["flow"], valid=batch["valid"], ids=batch["name"])

    gathered = [None] * RANKS
    dist.all_gather_object(gathered, accumulator)
    result = accumulator.merge(gathered).result()
    if rank == 0:
        print(result)
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(validate, (Path(folder, "rendezvous").as_uri(),), nprocs=RANKS)
