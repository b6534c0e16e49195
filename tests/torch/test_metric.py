"""The accumulator as a torchmetrics metric, alone and under Lightning."""

import json
import os
import subprocess
import sys
from pathlib import Path

import made
import pytest

import flowscore as fs
from flowscore import errors

torch = pytest.importorskip("torch")
torchmetrics = pytest.importorskip("torchmetrics")
from flowscore.torch import FlowMetric  # noqa: E402


def floats(figures):
    return {key: value.item() for key, value in figures.items()}


def test_in_a_collection_with_forward_and_reset(here, device):
    frames = made.kitti_tree(here)
    metrics = torchmetrics.MetricCollection(
        {rule: FlowMetric("kitti2015", rule=rule, extra="speeds") for rule in ("paper", "devkit")}
    ).to(device)
    single = FlowMetric("kitti2015").to(device)
    for _ in range(2):
        metrics.reset()
        single.reset()
        for name, (pred, gt, *_) in frames.items():
            metrics.update(torch.from_numpy(pred).to(device), torch.from_numpy(gt).to(device), ids=name)
            assert single(pred, gt, ids=name)["aee"].item() == fs.aee(pred, gt)
    for rule in ("paper", "devkit"):
        expected = fs.evaluate("pred", "gt", rule=rule, extra="speeds").metrics
        assert floats(metrics[rule].compute()).items() <= expected.items()
        assert metrics.compute()[f"{rule}_fl_all"].item() == expected["fl_all"]
    assert (single.result().metrics["frames"], single.compute()["frames"].item()) == (3, 3)
    assert single.compute()["aee"].device.type == device
    single.update(2 * pred, gt, ids=name)
    with pytest.raises(errors.MismatchError, match="reset"):
        single.compute()


def test_an_empty_region_is_left_out_and_frames_need_no_ids():
    metric, (pred, gt) = FlowMetric(), made.pair()
    for _ in range(2):
        metric.update(pred, gt, regions={"none": made.flags(0, 0), "all": made.flags(0, 1)})
    figures = floats(metric.compute())
    assert ("aee_none" in figures, figures["aee_all"], figures["frames"]) == (False, figures["aee"], 2)


LIGHTNING = """
import json, sys
import lightning, torch
import flowscore as fs
from flowscore.torch import FlowMetric

class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.metric, self.unused = FlowMetric("sintel"), FlowMetric()

    def validation_step(self, batch):
        assert batch.flow.device.type == accelerator
        flows = [torch.from_numpy(fs.read(f"pred/{frame}.flo")).to(self.device) for frame in batch.id]
        self.metric.update(flows, batch.flow, ids=batch.id, regions=batch.regions)
        if self.global_rank == 0:
            self.unused.update(flows, batch.flow)

    def on_validation_epoch_end(self):
        self.log_dict(self.metric.compute())
        self.log("on one rank", self.unused.compute()["frames"])
        self.metric.reset()

accelerator, backend, ranks = sys.argv[1:]
strategy = lightning.pytorch.strategies.DDPStrategy(
    parallel_devices=[torch.device(accelerator, 0 if accelerator == "cuda" else None)] * int(ranks),
    process_group_backend=backend,
)
trainer = lightning.Trainer(accelerator=accelerator, devices=int(ranks), strategy=strategy, logger=False)
pairs = fs.pairs("gt", sintel_pass="final")
loader = torch.utils.data.DataLoader(pairs, batch_size=2, pin_memory=accelerator == "cuda")
(logged,) = trainer.validate(Module(), loader, verbose=False)
json.dump([torch.distributed.get_backend(), logged], open(f"rank{trainer.global_rank}.json", "w"))
torch.distributed.barrier()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named as on Linux")
@pytest.mark.parametrize(
    ("accelerator", "backend", "ranks"),
    # NCCL needs a GPU for each rank.
    [("cpu", "gloo", 2), *(pytest.param("cuda", *one, marks=pytest.mark.gpu) for one in (("gloo", 2), ("nccl", 1)))],
)
def test_lightning_logs_what_evaluate_gives(here, accelerator, backend, ranks):
    pytest.importorskip("lightning")
    # Five frames, so the sampler repeats one. None is fast, so a region is empty.
    ids = [f"alley_1/frame_{number:04d}" for number in range(1, 6)]
    for frame, (_, final, gt, *_) in made.sintel_tree(here, ids).items():
        made.flo(f"gt/training/flow/{frame}.flo", gt.clip(-20, 20))
        made.flo(f"pred/final/{frame}.flo", final.clip(-20, 20))
    for number in range(1, 7):
        made.picture(f"gt/training/final/alley_1/frame_{number:04d}.png")
    Path("validate.py").write_text(LIGHTNING)
    local = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    command = [sys.executable, "validate.py", accelerator, backend, str(ranks)]
    subprocess.run(command, check=True, timeout=300, env=os.environ | local)
    expected = fs.evaluate("pred/final", "gt").metrics
    assert expected.pop("final/aee_s40_plus") is None
    expected["on one rank"] = {1: 5, 2: 3}[ranks]
    for rank in range(ranks):
        assert json.loads(Path(f"rank{rank}.json").read_text()) == [backend, pytest.approx(expected, rel=1e-6)]
