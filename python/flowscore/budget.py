"""The error budget: each scored pixel is in the first class that fits, and the classes' errors add up to the whole."""

from flowscore.tallies import Metric

CLASSES = {
    "leaving": "pixels that leave the frame",
    "occluded": "occluded pixels",
    "boundary": "pixels near a motion boundary",
    "fast": "fast pixels",
    "rest": "ordinary pixels",
}
KINDS = ("share", "budget", "budget_fl")
"""A figure's key is one of these and a class."""
METRICS = [
    metric
    for name in CLASSES
    for metric in (
        Metric(f"share_{name}", f"Share {name}", "%", f"class.{name}.pixels", scale=100.0),
        Metric(f"budget_{name}", f"AEE from {name}", "px", f"class.{name}.error"),
        Metric(f"budget_fl_{name}", f"Fl-all from {name}", "%", f"class.{name}.outliers", scale=100.0),
    )
]


def is_of_a_class(metric: Metric) -> bool:
    return metric.top.startswith("class.")
