"""PyTorch models as estimators, against loops that are written out."""

import copy
import pickle
import subprocess
import sys
import time

import cv2
import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import errors

torch = pytest.importorskip("torch")
from flowscore.torch import Network  # noqa: E402


@pytest.fixture(autouse=True)
def full_precision():
    """By default a GPU rounds the inputs of some convolutions to ten bits, and which ones depends on the batch."""
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


def padded(image, kitti):
    """As RAFT pads. Also returns what crops the flow again."""
    height, width = image.shape[-2:]
    down, across = (8 - height % 8) % 8, (8 - width % 8) % 8
    top, left = 0 if kitti else down // 2, across // 2
    crop = ..., slice(top, top + height), slice(left, left + width)
    return torch.nn.functional.pad(image, [left, across - left, top, down - top], mode="replicate"), crop


REAL = {
    "kitti2015": (
        "training/flow_occ/*.png",
        lambda path: [str(path).replace("flow_occ", "image_2").replace("_10.", end) for end in ("_10.", "_11.")],
    ),
    "sintel": (
        "training/flow/*/*.flo",
        lambda path: [
            f"{path.parents[2]}/final/{path.parent.name}/frame_{int(path.stem[-4:]) + step:04d}.png" for step in (0, 1)
        ],
    ),
}


def by_hand(data, dataset, device, forward):
    """The flow for each real frame. `forward` gets two padded (1, 3, H, W) RGB tensors from 0 to 255."""
    flows = []
    for path in sorted((data / dataset).glob(REAL[dataset][0])):
        images = [
            torch.from_numpy(cv2.imread(name)[..., ::-1].copy()).permute(2, 0, 1)[None].float().to(device)
            for name in REAL[dataset][1](path)
        ]
        (first, crop), (second, _) = (padded(image, dataset != "sintel") for image in images)
        with torch.no_grad():
            flows.append(forward(first, second)[crop][0].permute(1, 2, 0).cpu().numpy())
    return flows


def assert_gives(network, data, dataset, flows, folder):
    result = fs.evaluate_model(
        network, data / dataset, save=folder, sintel_pass="final" if dataset == "sintel" else None
    )
    for path, flow in zip(sorted(folder.rglob("*.flo")), flows, strict=True):
        np.testing.assert_allclose(fs.read(path), flow, atol=0 if network.batch_size == 1 else 1e-3)
    assert (result.runtime > 0, result.framework.startswith("PyTorch 2.")) == (True, True)


@pytest.mark.parametrize("dataset", REAL)
def test_torchvisions_raft(data, tmp_path, dataset, device):
    models = pytest.importorskip("torchvision.models.optical_flow")
    torch.manual_seed(0)
    raft, prepare = models.raft_small(), models.Raft_Small_Weights.DEFAULT.transforms()
    reference = copy.deepcopy(raft).eval().to(device)
    flows = by_hand(
        data, dataset, device, lambda *pair: reference(*prepare(*(one.byte() for one in pair)), num_flow_updates=2)[-1]
    )
    for size in (1, 3):
        network = Network(raft, call={"num_flow_updates": 2}, batch_size=size, device=device)
        assert_gives(network, data, dataset, flows, tmp_path / str(size))
    assert raft.training


class LikeRaft(torch.nn.Module):
    """With the calling convention of RAFT's repository, and parts that differ between the two modes."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.norm, self.drop, self.conv = torch.nn.BatchNorm2d(6), torch.nn.Dropout(), torch.nn.Conv2d(6, 2, 8, 8)
        self.batches = []

    def forward(self, image1, image2, iters=12, flow_init=None, upsample=True, test_mode=False):
        self.batches.append((len(image1), torch.is_grad_enabled()))
        low = self.conv(self.drop(self.norm(2 * (torch.cat([image1, image2], 1) / 255) - 1)))
        steps = [
            (step + 1) * torch.nn.functional.interpolate(low, scale_factor=8, mode="bilinear") for step in range(iters)
        ]
        return (low, steps[-1]) if test_mode else steps


@pytest.mark.parametrize("dataset", REAL)
def test_the_convention_of_rafts_repository(data, tmp_path, dataset, device):
    model, reference = LikeRaft().to(device), LikeRaft().eval().to(device)
    model.norm.eval()
    flows = by_hand(data, dataset, device, lambda *pair: reference(*pair, iters=3, test_mode=True)[1])
    for size, test_mode in ((1, True), (3, True), (3, False)):
        # Where there is a GPU, DataParallel moves its model there.
        wrapped = torch.nn.DataParallel(model, [0]) if device == "cuda" or not torch.cuda.is_available() else model
        network = Network(wrapped, pixels=(0, 255), call={"iters": 3, "test_mode": test_mode}, batch_size=size)
        assert_gives(network, data, dataset, flows, tmp_path / f"{size}{test_mode}")
    assert (model.training, model.drop.training, model.norm.training) == (True, True, False)
    assert not any(grad for _, grad in model.batches)
    assert dataset != "sintel" or [size for size, _ in model.batches[-2:]] == [3, 2]


class LikePtlflow(torch.nn.Module):
    __module__ = "ptlflow.models.base_model.base_model"

    def forward(self, inputs):
        images = inputs["images"]
        return {"flows": 9 * (images[:, :1, :2] - images[:, 1:, 1:]), "flows_b": images[:, :1, :2]}


def test_the_convention_of_ptlflow():
    first, second = np.random.default_rng(0).integers(0, 256, (2, 21, 30, 3), np.uint8)
    expected = 9 * (first[..., :0:-1] / 255 - second[..., 1::-1] / 255)
    np.testing.assert_allclose(Network(type("Model", (LikePtlflow,), {})())(first, second), expected, atol=1e-5)


class Returning(torch.nn.Module):
    def __init__(self, make):
        super().__init__()
        self.make = make

    def forward(self, first, second):
        return self.make(first[:, :2], second[:, :2], first[:, :2, ::8, ::8])


IMAGES = tuple(np.random.default_rng(0).integers(0, 256, (2, 20, 30, 3), np.uint8))


@pytest.mark.parametrize(
    ("make", "output"),
    [
        (lambda right, wrong, small: right, None),
        (lambda right, wrong, small: [small, wrong, right], None),
        (lambda right, wrong, small: [right, small], None),
        (lambda right, wrong, small: ([wrong, right], None, wrong[:, :1]), None),
        (lambda right, wrong, small: {"final": right, "flow": [wrong, right], "info": [wrong], "nf": None}, None),
        (lambda right, wrong, small: {"flow_preds": [wrong, right]}, None),
        (lambda right, wrong, small: {"fw": right, "bw": wrong}, "fw"),
        (lambda right, wrong, small: (right, wrong), 0),
        (lambda right, wrong, small: (right / 4, wrong), lambda returned: 4 * returned[0]),
    ],
)
def test_the_final_flow_is_found_or_asked_for(make, output):
    assert (Network(Returning(make), pixels=(0, 255), output=output)(*IMAGES) == IMAGES[0][..., :2]).all()
    if output is not None:
        with pytest.raises(errors.OptionError, match=r"several could be the flow; pick it with output="):
            Network(Returning(make), pixels=(0, 255))(*IMAGES)


def test_ranges_channels_and_what_is_asked(here):
    model = Returning(lambda right, *_: right)
    flow = Network(model, pixels=(-1, 1), channels="bgr", pad=64, padding="end")(*IMAGES)
    np.testing.assert_allclose(flow, IMAGES[0][..., :0:-1] / 127.5 - 1, atol=1e-6)
    assert Network(LikeRaft().bfloat16(), pixels=(0, 255))(*IMAGES).dtype == np.float32
    with pytest.raises(errors.OptionError, match=r"does Returning expect.*pixels=\(0, 255\)"):
        Network(model)
    with pytest.raises(errors.ShapeError, match="flow is 4x3, but its padded images are 32x24"):
        Network(Returning(lambda *flows: flows[2]), pixels=(0, 1))(*IMAGES)
    made.flo("gt/0.flo", made.pair()[1])
    made.picture("gt/0.png")
    with pytest.raises(errors.OptionError, match=r"flowscore\.torch\.Network"):
        fs.evaluate_model(model, "gt", images="0.png,0.png")


def test_other_weights_are_not_resumed_and_the_warm_up_is_not_timed(here, device):
    made.tree("gt", names=["0", "1"])
    made.picture("gt/a.png")
    model, options = LikeRaft().to(device), {"images": "a.png,a.png", "save": "saved", "resume": True}
    model.register_forward_pre_hook(lambda *_: time.sleep(0 if model.batches else 1))
    assert fs.evaluate_model(Network(model, pixels=(0, 255), batch_size=2), "gt", **options).runtime < 0.25
    fs.evaluate_model(pickle.loads(pickle.dumps(Network(LikeRaft(), pixels=(0, 255)))), "gt", **options)
    model.conv.bias.data += 1e-6
    with pytest.raises(errors.ExistsError, match="other weights"):
        fs.evaluate_model(Network(model, pixels=(0, 255)), "gt", **options)


@pytest.mark.gpu
def test_the_runtime_holds_the_work_that_a_gpu_has_queued(here):
    made.tree("gt", names=["0", "1", "2"])
    made.picture("gt/a.png")
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]

    def queueing(flow, *_):
        events[0].record()
        torch.cuda._sleep(2 * 10**8)
        events[1].record()
        return flow

    result = fs.evaluate_model(Network(Returning(queueing), pixels=(0, 1), device="cuda"), "gt", images="a.png,a.png")
    assert result.runtime > 0.5 * events[0].elapsed_time(events[1]) / 1000
    assert result.framework.endswith(torch.cuda.get_device_name())


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_data_loaders_workers(here, start):
    if start not in torch.multiprocessing.get_all_start_methods():
        pytest.skip(f"there is no {start} here")
    made.kitti_tree(here)
    for name in (
        f"{split}/image_2/{frame:06d}_1{end}" for split in ("training", "testing") for frame in range(3) for end in "01"
    ):
        made.picture(f"gt/{name}.png")
    expected, accumulator = fs.evaluate("pred", "gt"), fs.Accumulator("kitti2015")
    for batch in torch.utils.data.DataLoader(
        fs.pairs("gt"), batch_size=2, num_workers=1, multiprocessing_context=start
    ):
        accumulator.update(
            [fs.read(f"pred/{frame}.png") for frame in batch.id], batch.flow, ids=batch.id, regions=batch.regions
        )
    made.assert_same_bits(accumulator.result(), expected)
    (batch,) = torch.utils.data.DataLoader(fs.pairs("gt", split="test", partial=True), batch_size=3)
    assert (batch.images[1].shape, batch.flow) == ((3, 20, 30, 3), None)


def test_flowscore_itself_imports_no_pytorch():
    code = "import sys, flowscore as fs; [getattr(fs, name) for name in fs.__all__]; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
