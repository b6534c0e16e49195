"""Finding the final flow in whatever a network returns."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from flowscore.errors import OptionError

Output = int | str | Callable[[Any], Any] | None
# The keys of SEA-RAFT, ptlflow, many others, and GMFlow.
_KEYS = ("final", "flows", "flow", "flow_preds")


def final_flow(returned: Any, output: Output, size: torch.Size) -> torch.Tensor:
    """As `(N, 2, H, W)`. `size` is the height and width of the images that the network was given."""
    if output is not None:
        try:
            returned = output(returned) if callable(output) else returned[output]
        except (LookupError, TypeError) as error:
            raise OptionError(f"output={output!r} picks nothing from {_outline(returned)}") from error
    found = _candidates(returned)
    fitting = [flow for flow in found if flow.shape[-2:] == size] or found
    if len(fitting) != 1:
        how = "output=" + ("'KEY'" if isinstance(returned, Mapping) else "INDEX")
        cause = "several could be the flow" if fitting else "none is shaped (N, 2, H, W)"
        raise OptionError(
            f"the model returned {_outline(returned)}, of which {cause}; pick it with {how} or a function"
        )
    return fitting[0]


def _candidates(returned: Any) -> list[torch.Tensor]:
    if isinstance(returned, torch.Tensor):
        flow = returned[:, 0] if returned.ndim == 5 and returned.shape[1] == 1 else returned
        return [flow] if flow.ndim == 4 and flow.shape[1] == 2 else []
    if isinstance(returned, Mapping):
        named = next((found for key in _KEYS if (found := _candidates(returned.get(key)))), None)
        return named or _candidates(tuple(returned.values()))
    if not isinstance(returned, list | tuple):
        return []
    found = [flow for item in returned for flow in _candidates(item)]
    # A list holds the steps of a refinement, and a tuple holds different things.
    return (
        [flow for flow in found if flow.shape[-1] > found[-1].shape[-1]] or found[-1:]
        if isinstance(returned, list)
        else found
    )


def _outline(returned: Any) -> str:
    if isinstance(returned, torch.Tensor):
        return str(tuple(returned.shape))
    if isinstance(returned, Mapping):
        return "{" + ", ".join(f"{key!r}: {_outline(item)}" for key, item in returned.items()) + "}"
    if isinstance(returned, list | tuple):
        return "[" + ", ".join([*map(_outline, returned[:4]), *["..."] * (len(returned) > 4)]) + "]"
    return type(returned).__name__
