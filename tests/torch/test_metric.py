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


def test_in_a_collection_with_forward_and_reset(here):
    frames = made.kitti_tree(here)
    metrics = torchmetrics.MetricCollection(
        {rule: FlowMetric("kitti2015", rule=rule, extra="speeds") for rule in ("paper", "devkit")}
    )
    single = FlowMetric("kitti2015")
    for _ in range(2):
        metrics.reset()
        single.reset()
        for name, (pred, gt, *_) in frames.items():
            metrics.update(torch.from_numpy(pred), torch.from_numpy(gt), ids=name)
            assert single(pred, gt, ids=name)["aee"].item() == fs.aee(pred, gt)
    for rule in ("paper", "devkit"):
        expected = fs.evaluate("pred", "gt", rule=rule, extra="speeds").metrics
        assert floats(metrics[rule].compute()).items() <= expected.items()
        assert metrics.compute()[f"{rule}_fl_all"].item() == expected["fl_all"]
    assert (single.result().metrics["frames"], single.compute()["frames"].item()) == (3, 3)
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
        flows = [torch.from_numpy(fs.read(f"pred/{frame}.flo")) for frame in batch.id]
        self.metric.update(flows, batch.flow, ids=batch.id, regions=batch.regions)
        if self.global_rank == 0:
            self.unused.update(flows, batch.flow)

    def on_validation_epoch_end(self):
        self.log_dict(self.metric.compute())
        self.log("on one rank", self.unused.compute()["frames"])
        self.metric.reset()

trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", logger=False, enable_progress_bar=False)
loader = torch.utils.data.DataLoader(fs.pairs("gt", sintel_pass="final"), batch_size=2)
(logged,) = trainer.validate(Module(), loader, verbose=False)
json.dump([torch.distributed.get_backend(), logged], open(f"rank{trainer.global_rank}.json", "w"))
torch.distributed.barrier()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named as on Linux")
def test_lightning_on_two_ranks_logs_what_evaluate_gives(here):
    pytest.importorskip("lightning")
    # Five frames, so the sampler repeats one. None is fast, so a region is empty.
    ids = [f"alley_1/frame_{number:04d}" for number in range(1, 6)]
    for frame, (_, final, gt, *_) in made.sintel_tree(here, ids).items():
        made.flo(f"gt/training/flow/{frame}.flo", gt.clip(-20, 20))
        made.flo(f"pred/final/{frame}.flo", final.clip(-20, 20))
    for number in range(1, 7):
        made.picture(f"gt/training/final/alley_1/frame_{number:04d}.png")
    Path("validate.py").write_text(LIGHTNING)
    local = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([sys.executable, "validate.py"], check=True, timeout=300, env=os.environ | local)
    expected = fs.evaluate("pred/final", "gt").metrics
    assert expected.pop("final/aee_s40_plus") is None
    for rank in (0, 1):
        backend, logged = json.loads(Path(f"rank{rank}.json").read_text())
        assert (backend, logged) == ("gloo", pytest.approx(expected | {"on one rank": 3}, rel=1e-6))
