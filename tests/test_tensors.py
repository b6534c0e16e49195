import os
import runpy
import subprocess
import sys
from pathlib import Path

import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import errors
from flowscore._util import arrays

PRED, GT = made.pair()


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_tensors_as_they_come(torch, device, dtype, tmp_path):
    source = torch.tensor(PRED, requires_grad=True, device=device)
    padded = torch.nn.functional.pad(source.permute(2, 0, 1), (3, 3, 2, 2))
    pred, gt = padded.to(getattr(torch, dtype))[None, :, 2:-2, 3:-3], torch.tensor(GT, device=device).permute(2, 0, 1)
    values = np.array(pred[0].permute(1, 2, 0).tolist(), float if dtype == "float64" else np.float32)
    flags = torch.tensor(made.flags(0), device=device)
    for valid in (flags, flags.cpu(), flags.to(pred.dtype)[None, None]):
        assert fs.score(pred, gt, valid) == fs.score(values, GT, made.flags(0))
    np.testing.assert_array_equal(fs.epe_map(pred, gt)[0], fs.epe_map(values, GT))
    assert device != "cpu" or arrays.as_flow(pred, "pred").ctypes.data == pred.data_ptr(), "the tensor was copied"
    fs.write(tmp_path / "a.flo", pred)
    np.testing.assert_array_equal(fs.read(tmp_path / "a.flo"), np.float32(values))
    accumulator = fs.Accumulator("chairs")
    accumulator.update(pred, gt, ids=torch.tensor([6], device=device))
    assert accumulator.result().frames[0]["aee"] == fs.aee(values, GT)


@pytest.mark.gpu
def test_a_tensor_that_the_gpu_is_still_computing(torch):
    pred, gt = torch.tensor(PRED, device="cuda"), torch.tensor(GT, device="cuda")
    torch.cuda.synchronize()
    for step, stream in enumerate([torch.cuda.current_stream(), torch.cuda.Stream()] * 2):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(10**8)
            assert fs.score(pred + step, gt) == fs.score(PRED + step, GT)


@pytest.mark.gpu
def test_cupy():
    cupy = pytest.importorskip("cupy")
    pred, gt, valid = (cupy.asarray(array) for array in (PRED, GT, made.flags(0)))
    assert fs.score(pred.transpose(2, 0, 1), gt, valid) == fs.score(PRED, GT, made.flags(0))
    assert fs.score([pred[::2], gt[::2]], [gt[::2]] * 2) == fs.score([PRED[::2], GT[::2]], [GT[::2]] * 2)


def test_tensors_that_cannot_be_read(torch):
    for tensor in (
        torch.zeros(2, 3, 3, device="meta"),
        torch.zeros(2, 3, 3).to_sparse(),
        torch.zeros(2, 3, 3, dtype=torch.complex64),
    ):
        with pytest.raises(errors.DtypeError, match="pred"):
            fs.score(tensor, np.zeros((2, 3, 3)))


def test_an_array_that_has_only_dlpack():
    class Exported:
        def __dlpack__(self, **options):
            return PRED.__dlpack__(**options)

        def __dlpack_device__(self):
            return PRED.__dlpack_device__()

    assert fs.score(Exported(), GT) == fs.score(PRED, GT)
    assert np.shares_memory(arrays.as_flow(Exported(), "pred"), PRED)


def test_jax(device):
    pytest.importorskip("jaxlib")
    # In a process of its own, since JAX's threads make later forks unsafe.
    script = """
import jax.numpy as jnp, numpy as np, flowscore as fs
from flowscore._util import arrays
gt = np.random.default_rng(0).normal(0, 9, (20, 30, 2)).astype(np.float32)
for dtype in (jnp.float32, jnp.float16, jnp.bfloat16):
    pred = jnp.asarray(gt * 1.3, dtype)
    assert fs.score(pred, jnp.asarray(gt), pred[..., 0] > 0) == fs.score(np.float32(pred), gt, gt[..., 0] > 0)
    assert pred.device.platform != "cpu" or arrays.as_flow(pred, "pred").ctypes.data == pred.unsafe_buffer_pointer()
"""
    platform = {"JAX_PLATFORMS": device, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | platform)


def test_the_distributed_example(torch):
    path = Path(__file__).parents[1] / "examples/distributed_validation.py"
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    printed = subprocess.check_output([sys.executable, path], text=True, env=os.environ | loopback, timeout=200)
    example, alone = runpy.run_path(str(path)), fs.Accumulator("kitti2015")
    for frame in example["make_frames"]():
        alone.update(example["model"](frame["images"][None]), frame["flow"], frame["valid"], ids=frame["name"])
    assert "7 of 200 frames" in printed
    assert printed.endswith(f"{alone.result()}\n")


def test_lists_of_tensors(torch, device):
    pred, gt = (np.stack(side) for side in zip(made.pair(0), made.pair(1), strict=True))
    frames = [torch.tensor(frame, requires_grad=True, device=device) for frame in pred]
    assert fs.score(frames, tuple(map(torch.tensor, gt))) == fs.score(pred, gt)
    halves = [frame.bfloat16() for frame in frames]
    assert fs.score(halves, gt) == fs.score(torch.stack(halves), gt)
    with pytest.raises(errors.ShapeError, match="pred is not a regular array"):
        fs.score([frames[0], frames[1][1:]], gt)
