"""PyTorch models as estimators, and the accumulator as a torchmetrics metric. Nothing else imports PyTorch."""

from typing import TYPE_CHECKING

from flowscore.torch.network import Network as Network

if TYPE_CHECKING:
    from flowscore.torch.metric import FlowMetric as FlowMetric
else:

    def __getattr__(name: str) -> object:
        """`Network` needs no torchmetrics."""
        if name != "FlowMetric":
            raise AttributeError(f"module 'flowscore.torch' has no attribute {name!r}")
        from flowscore.torch.metric import FlowMetric

        return FlowMetric
