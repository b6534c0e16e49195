"""The breakdowns that one benchmark has and any dataset may ask for."""

from flowscore.tallies import Metric, error, rate, wauc

EXTRAS = {
    "speeds": [
        error("aee_s0_10", "s0-10", "s0_10."),
        error("aee_s10_40", "s10-40", "s10_40."),
        error("aee_s40_plus", "s40+", "s40_plus."),
    ],
    "wauc": [wauc("wauc", "WAUC")],
    "statistics": [
        Metric("aae", "Average AE", "deg", "angle", per_image=True),
        Metric("ee_sd", "SD", "px", "deviation", None, per_image=True),
        rate("r0_5", "R0.5", "bad_0.5px", per_image=True),
        rate("r1_0", "R1.0", "bad_1px", per_image=True),
        rate("r2_0", "R2.0", "bad_2px", per_image=True),
        *(Metric(key, key.upper(), "px", key, None, per_image=True) for key in ("a50", "a75", "a95")),
    ],
}
