import json
import math

import numpy as np
import pytest
from scipy import stats

import flowscore as fs
from flowscore.datasets.sintel import Sintel
from flowscore.errors import MismatchError, OptionError
from flowscore.reporting.comparison.signflip import LEVEL, holm, sign_flip

IDS = Sintel().official()
SCENE = np.unique([frame.partition("/")[0] for frame in IDS], return_inverse=True)[1]


def scenes(number, frames=2):
    return [f"s{scene:02}/{frame}" for scene in range(number) for frame in range(frames)]


def scipy_p(differences, **options):
    return stats.permutation_test((differences,), np.sum, permutation_type="samples", **options).pvalue


def simulated_verdicts(made, trials, other_of):
    """Scenes of Sintel's sizes, of which the hardest has some twenty times the error of the easiest."""
    random = np.random.default_rng(7)
    for _ in range(trials):
        base = random.lognormal(0, 0.75, 23)[SCENE] * random.lognormal(0, 0.2, len(IDS))
        first, second = other_of(base, random)
        pair = made("base", first, ids=IDS), made("other", second, ids=IDS)
        yield fs.compare(*pair, metrics="aee", top=0).differences[0].winner, first - second


@pytest.mark.parametrize("correlation", [0.1, 0.6])
def test_equal_methods_with_correlated_frames_rarely_give_a_winner(made, correlation):
    def equal(base, random):
        shared, own = random.normal(size=(2, 23))[:, SCENE], random.normal(size=(2, len(IDS)))
        return base * (1 + 0.1 * (math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own))

    winners, gaps = zip(*simulated_verdicts(made, 600, equal), strict=True)
    false_winners = np.mean([winner is not None for winner in winners])
    over_frames = np.mean(stats.ttest_1samp(gaps, 0, axis=1).pvalue <= LEVEL)
    assert false_winners <= 0.07
    assert over_frames > 0.3, "the simulation must be one that fools a test over frames"


def test_a_gain_of_ten_percent_is_found_when_scenes_vary_by_ten_percent(made):
    def better(base, random):
        return base, base * (0.9 + 0.1 * random.normal(size=23))[SCENE] * (1 + 0.1 * random.normal(size=len(IDS)))

    found = np.mean([winner == "other" for winner, _ in simulated_verdicts(made, 300, better)])
    assert found >= 0.8


@pytest.mark.parametrize("units", [6, 7, 10, 15])
def test_exact_p_values_equal_scipys(units):
    random = np.random.default_rng(units)
    for differences in (random.normal(0.5, 1, units), random.integers(-2, 4, units).astype(float)):
        expected = scipy_p(differences, n_resamples=np.inf)
        assert sign_flip(differences, np.ones(units), 0).p_value == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("units", [23, 200])
def test_sampled_p_values_agree_with_scipys(units):
    differences = np.random.default_rng(units).normal(1.5 / math.sqrt(units), 1, units)
    expected = scipy_p(differences, n_resamples=20_000, random_state=1)
    assert sign_flip(differences, np.ones(units), 0).p_value == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("dataset", ["generic", "hd1k"])
def test_the_test_is_on_the_scene_totals_that_make_the_metric(made, dataset):
    random = np.random.default_rng(3)
    ids = [f"{scene:06}{'/' if dataset == 'generic' else '_'}{frame:04}" for scene in range(9) for frame in range(3)]
    pixels, base, other = random.integers(50, 500, 27), random.uniform(1, 2, 27), random.uniform(1, 2.5, 27)
    pair = [made(name, aee, dataset, ids=ids, pixels=pixels) for name, aee in (("a", base), ("b", other))]
    (found,) = fs.compare(*pair, metrics="aee").differences
    weights = pixels if dataset == "generic" else np.ones(27)  # Pooled, or per image.
    assert (found.unit, found.units) == ("scene", 9)
    assert found.difference == pytest.approx(np.average(other - base, weights=weights))
    assert found.p_value == pytest.approx(scipy_p(((other - base) * weights).reshape(9, 3).sum(axis=1)))
    assert found.low < found.difference < found.high


@pytest.mark.parametrize("units", [6, 9, 23, 100])
def test_the_interval_holds_exactly_the_shifts_that_the_test_does_not_reject(units):
    random = np.random.default_rng(units)
    weights = random.integers(1, 50, units).astype(float)
    differences = weights * random.normal(0.3, 1, units)
    _, low, high = sign_flip(differences, weights, 5)
    shifts = low - 1e-7, low + 1e-7, high - 1e-7, high + 1e-7
    rejected = [sign_flip(differences - shift * weights, weights, 5).p_value <= LEVEL for shift in shifts]
    assert rejected == [True, False, False, True]


def test_holm_steps_down_and_never_falls():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.8]) == [1, 1]


def test_many_comparisons_are_corrected_together(made):
    base, *others = (made(name, aee, "generic", ids=scenes(6)) for name, aee in (("a", 2), ("b", 1), ("c", 3)))
    assert [fs.compare(base, other, metrics="aee").differences[0].winner for other in others] == ["b", "a"]
    together = fs.compare(base, *others, metrics="aee")
    assert [(one.p_value, one.p_holm, one.winner) for one in together.differences] == [(1 / 32, 1 / 16, None)] * 2
    assert "With 6 scenes, no difference can pass 2 tests" in str(together)


def test_a_large_sweep_can_still_have_a_winner(made):
    ids = scenes(20, 1)
    base, *sweep = (made(f"c{step}", 2 - step / 1000, "generic", ids=ids) for step in range(40))
    assert {one.winner == one.other for one in fs.compare(base, sweep, top=0).differences} == {True}


def test_the_seed_fixes_the_result(made):
    pair = made("a", 1), made("b", np.random.default_rng(0).uniform(0.9, 1.1, len(IDS)))
    first, again, other = (fs.compare(*pair, seed=seed).differences[0].p_value for seed in (1, 1, 2))
    assert first == again != other


def test_with_five_units_no_winner_is_named(made):
    comparison = fs.compare(*(made(name, aee, "generic", ids=scenes(5, 40)) for name, aee in (("a", 9), ("b", 1))))
    assert {(one.winner, one.p_value, one.low) for one in comparison.differences} == {(None, None, None)}
    assert "no winner: only 5 scenes, and a test needs 6" in str(comparison)
    assert "does not cover training noise" in str(comparison)


def test_units_without_pixels_do_not_count(made):
    pair = (made(name, aee, "generic", ids=scenes(6, 1), pixels=[0, *[9] * 5]) for name, aee in (("a", 9), ("b", 1)))
    assert fs.compare(*pair).differences[0].units == 5


def test_frames_are_the_units_where_there_are_no_scenes_and_higher_may_be_better(made):
    pair = made("a", 1, "kitti2015", columns={"holes": 10}), made("b", 1, "kitti2015")
    (found,) = fs.compare(*pair, metrics="density").differences
    assert (found.unit, found.units, found.difference, found.winner) == ("frame", 200, 10, "b")


def test_no_winner_on_training_data_or_with_holes(made):
    (trained,) = fs.compare(made("a", 2), made("b", 1), metrics="aee", trained_on="b=sintel").differences
    assert (trained.winner, trained.untested) == (None, "b trained on this data")
    holes = fs.compare(made("a", 2), made("b", math.nan), metrics="aee")
    assert holes.differences[0].untested == "a prediction has holes"
    assert json.loads(json.dumps(holes.summary(), allow_nan=False))["differences"][0]["difference"] is None


def test_the_largest_gains_and_losses_are_listed(made):
    ids = scenes(4)
    pair = made("a", 5, "generic", ids=ids), made("b", [4, 4, 1, 3, 5, 5, 9, 5], "generic", ids=ids)
    by_scene, by_frame = fs.compare(*pair, top=2).changes
    assert (by_scene.gained, by_scene.lost) == ([("s01", 5, 2), ("s00", 5, 4)], [("s03", 5, 7)])
    assert (by_frame.gained, by_frame.lost) == ([("s01/0", 5, 1), ("s01/1", 5, 3)], [("s03/0", 5, 9)])


def test_results_of_one_name_are_told_apart(made):
    before, after = [made("net", 2), made("net", 2, "kitti2015")], [made("net", 1), made("net", 1, "kitti2015")]
    found = fs.compare(before, after, metrics="aee").differences
    assert [(one.metric, one.winner) for one in found] == [("final/aee", "net (2)"), ("aee", "net (2)")]
    same = fs.compare(before[0], before[0]).differences[0]
    assert (same.difference, same.p_value, same.low, same.high, same.winner) == (0, 1, 0, 0, None)


def test_what_the_base_lacks_is_left_out_with_a_note(made):
    comparison = fs.compare(made("a", 1, ids=IDS[:99]), made("b", 2, ids=IDS[:99], parts=["clean", "final"]))
    assert [one.metric for one in comparison.differences] == ["final/aee", "final/fl_all"]
    assert "b on Sintel clean (train)" in comparison.notes[-1]
    assert "[PARTIAL]" in str(comparison)


@pytest.mark.parametrize(
    ("oddity", "message"),
    [
        ({"ids": IDS[1:]}, "only one of them has alley_1/frame_0001"),
        ({"options": {"rule": "devkit"}}, "their rules are paper and devkit"),
        ({"truth": 1}, "their ground truth differs"),
        ({"dataset": "kitti2015"}, r"b was scored on KITTI 2015 \(train\), but a on Sintel final"),
    ],
)
def test_unlike_results_are_refused(made, oddity, message):
    with pytest.raises(MismatchError, match=message):
        fs.compare(made("a", 1), made("b", 1, **oddity))


def test_bad_options_are_named(made):
    with pytest.raises(OptionError, match="at least one other method"):
        fs.compare(made("a", 1))
    with pytest.raises(OptionError, match="seed must be"):
        fs.compare(made("a", 1), made("b", 1), seed=-1)


def test_the_command_takes_a_folder_and_prints_json(cli, demo_files):
    folder = demo_files / "results"
    assert cli("compare", folder) == (0, f"{fs.compare(folder)}\n", "")
    status, out, _ = cli("compare", folder / "smooth.generic.json", folder, "--json", "--metrics", "fl_all")
    (found,) = json.loads(out)["differences"]
    assert (status, found["base"], found["metric"], found["winner"]) == (0, "smooth", "fl_all", "sharp")
