"""A PyTorch model as an estimator."""

import hashlib
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from flowscore._util.arrays import Array
from flowscore.errors import OptionError, ShapeError, needs_extra
from flowscore.options import Unpad, check_choice, whole_number

with needs_extra("torch", "flowscore.torch"):
    import torch

from flowscore.torch.outputs import Output, final_flow

Channels = Literal["rgb", "bgr"]


class _Family(NamedTuple):
    """What a model's class settles."""

    pixels: tuple[float, float] | None = None
    channels: Channels = "rgb"
    pad: int = 8
    takes_dict: bool = False


# By the start of the name of a module that defines the model's class or one of its bases. ptlflow pads by itself.
_FAMILIES = {
    "torchvision.models.optical_flow": _Family((-1, 1)),
    "ptlflow.models": _Family((0, 1), "bgr", 1, takes_dict=True),
}


class Network:
    """Makes an estimator of a model that takes two `(N, 3, H, W)` tensors and returns flow in pixels.

    It runs in `eval()` mode and without gradients, and the model's own mode is restored after each call.

    Args:
        model: A module. If it has a `reset()`, that is called before each scene, and pairs come one by one.
        pixels: The values of black and white that it expects, such as `(0, 255)` for RAFT's own code, `(0, 1)` or
            `(-1, 1)`. They are known for torchvision's and ptlflow's models, and required for any other.
        channels: Their order. By default RGB, and BGR for ptlflow.
        pad: The height and width are padded to a multiple of this, by repeating the edge. By default 8.
        padding: Where: `"center"`, `"end"` or `"kitti"`. By default as RAFT does it for the dataset.
        call: Further keywords for the model, such as `dict(iters=32, test_mode=True)`.
        output: The index or key of the flow in what the model returns, or a function that picks it. It is needed
            only where several tensors could be the final flow.
        batch_size: The most pairs in one call. Pairs of different sizes are never in one batch.
        device: Moves the model there. By default it runs where its parameters are.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        *,
        pixels: tuple[float, float] | None = None,
        channels: Channels | None = None,
        pad: int | None = None,
        padding: Unpad | None = None,
        call: Mapping[str, Any] | None = None,
        output: Output = None,
        batch_size: int = 1,
        device: torch.device | str | None = None,
    ) -> None:
        if not isinstance(model, torch.nn.Module):
            raise OptionError(f"Network takes a torch.nn.Module, not a value of type {type(model).__name__}")
        inner = _unwrapped(model)
        homes = [kind.__module__ for kind in type(inner).__mro__]
        self._family = next(
            (one for start, one in _FAMILIES.items() for home in homes if home.startswith(start)), _Family()
        )
        self.__name__ = type(inner).__name__
        self.pixels = _checked_range(self._family.pixels if pixels is None else pixels, self.__name__)
        self.channels, self.padding = channels or self._family.channels, padding
        check_choice("channels", self.channels, get_args(Channels))
        check_choice("padding", padding or "center", get_args(Unpad))
        self.pad = whole_number("pad", self._family.pad if pad is None else pad or 1, 1, 4096)
        self.batch_size = whole_number("batch_size", batch_size, 1, 4096)
        self.model, self.call, self.output = model if device is None else model.to(device), dict(call or {}), output
        self._device = torch.device(device or "cpu")
        if callable(getattr(inner, "reset", None)):
            self.reset = inner.reset

    def __call__(self, first: Array, second: Array) -> Array:
        """The `(H, W, 2)` flow between two `(H, W, 3)` RGB arrays of uint8."""
        return self.estimate([(first, second)], "center")[0][0]

    def estimate(self, pairs: Sequence[tuple[Array, Array]], padding: str) -> tuple[Sequence[Array], float]:
        """The flow of pairs of one size, and the seconds that the model took. `padding` is the dataset's."""
        device, dtype = self._place()
        height, width = pairs[0][0].shape[:2]
        left, _, top, _ = margins = _margins(height, width, self.pad, self.padding or padding)
        with _evaluating(self.model):
            first, second = (self._batch(images, device, dtype, margins) for images in zip(*pairs, strict=True))
            inputs = [{"images": torch.stack([first, second], dim=1)}] if self._family.takes_dict else [first, second]
            start = _now(device)
            returned = self.model(*inputs, **self.call)
            seconds = _now(device) - start
            flow = final_flow(returned, self.output, first.shape[-2:])
            if flow.shape[-2:] == first.shape[-2:]:
                flow = flow[..., top : top + height, left : left + width]
            elif any(margins):
                sizes = "{3}x{2}".format(*flow.shape), "{3}x{2}".format(*first.shape)
                advice = (
                    "upsample it in a function given as output=, or pass pad=1 here and resize=True to the evaluation"
                )
                raise ShapeError("the model's flow is {}, but its padded images are {}; ".format(*sizes) + advice)
            if len(flow) != len(pairs):
                raise ShapeError(f"the model returned {len(flow)} flows for {len(pairs)} pairs; pick them with output=")
            # A copy: the model may use its buffer again. The channels stay apart, which the core reads as it is.
            return list(flow.to("cpu", torch.float32, copy=True).permute(0, 2, 3, 1).numpy()), seconds

    def framework(self) -> str:
        device = self._place()[0]
        where = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
        batches = f", batches of {self.batch_size}" if self.batch_size > 1 and not hasattr(self, "reset") else ""
        return f"PyTorch {torch.__version__.partition('+')[0]}, {where}{batches}"

    def fingerprint(self) -> str:
        """A hash of the weights, and of what they are given."""
        settings = self.pixels, self.channels, self.pad, self.padding, sorted(self.call.items()), self.output
        digest = hashlib.sha256(re.sub(" at 0x[0-9a-fA-F]+", "", repr(settings)).encode())
        for tensor in self.model.state_dict().values():
            if isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided and not tensor.is_quantized:
                digest.update(tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data)
        return digest.hexdigest()[:16]

    def _place(self) -> tuple[torch.device, torch.dtype]:
        weight = next((one for one in self.model.parameters() if one.is_floating_point()), None)
        return (self._device, torch.float32) if weight is None else (weight.device, weight.dtype)

    def _batch(
        self, images: Sequence[Array], device: torch.device, dtype: torch.dtype, margins: list[int]
    ) -> torch.Tensor:
        if any(getattr(image, "dtype", None) != np.uint8 or image.shape[2:] != (3,) for image in images):
            raise ShapeError("a Network takes images as (H, W, 3) NumPy arrays of uint8")
        batch = torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2)
        batch = (batch.flip(1) if self.channels == "bgr" else batch).to(
            torch.float32, memory_format=torch.contiguous_format
        )
        black, white = self.pixels
        if (black, white) != (0, 255):
            batch = batch.div_(255).mul_(white - black).add_(black)
        return (torch.nn.functional.pad(batch, margins, mode="replicate") if any(margins) else batch).to(dtype)


def _unwrapped(model: torch.nn.Module) -> torch.nn.Module:
    """The model inside `DataParallel`, `DistributedDataParallel` or `torch.compile`."""
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    inner = getattr(model, "_orig_mod", None)
    return _unwrapped(inner) if isinstance(inner, torch.nn.Module) else model


def _checked_range(pixels: Any, name: str) -> tuple[float, float]:
    if pixels is None:
        choices = "pixels=(0, 255) as for RAFT's own code, pixels=(0, 1) or pixels=(-1, 1)"
        raise OptionError(
            f"which range of pixel values does {name} expect? A wrong one gives plausible flow, so say {choices}"
        )
    try:
        black, white = map(float, pixels)
    except TypeError, ValueError:
        black = white = 0.0
    if not black < white:
        raise OptionError(f"pixels must be the values of black and white, such as (0, 255), not {pixels!r}")
    return black, white


def _margins(height: int, width: int, multiple: int, padding: str) -> list[int]:
    """Left, right, top and bottom."""
    across, down = -width % multiple, -height % multiple
    left, top = 0 if padding == "end" else across // 2, down // 2 if padding == "center" else 0
    return [left, across - left, top, down - top]


@contextmanager
def _evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Each part's mode is restored by itself, since many models train with their batch norms frozen."""
    training = [module for module in model.modules() if module.training]
    try:
        if training:
            model.eval()
        with torch.no_grad():
            yield
    finally:
        for module in training:
            module.training = True


def _now(device: torch.device) -> float:
    """When the device has finished."""
    if device.type != "cpu":
        torch.get_device_module(device).synchronize(*[device] * (device.type != "mps"))
    return time.perf_counter()
