import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from leakaudit.stats import floors
from leakaudit.stats.epsilon import DELTA, epsilon_bound
from leakaudit.stats.figures import AUC, BALANCED_ACCURACY, standard_figures, tpr_figure
from leakaudit.stats.repeats import repeats_p_value
from leakaudit.stats.roc import Roc
from leakaudit.stats.shift import column_shift_p_value
from leakaudit.stats.significance import separation_p_value

tied_scores = st.lists(st.integers(-4, 4).map(float), min_size=1, max_size=30)


def naive_points(members, nonmembers):
    thresholds = [*members, *nonmembers, np.inf]
    return [
        (np.mean(np.array(nonmembers) >= t), np.mean(np.array(members) >= t)) for t in thresholds
    ]


@given(tied_scores, tied_scores, st.sampled_from([0.001, 0.1, 0.25, 0.5, 1.0]))
def test_roc_equals_trying_every_threshold(members, nonmembers, fpr):
    roc, points = Roc(members, nonmembers), naive_points(members, nonmembers)
    assert roc.tpr(fpr) == pytest.approx(max(t for f, t in points if f <= fpr + 1e-12))
    assert roc.advantage() == pytest.approx(max(t - f for f, t in points))
    wins = [(m > n) + (m == n) / 2 for m in members for n in nonmembers]
    assert roc.auc() == pytest.approx(np.mean(wins))


@pytest.mark.parametrize("scores", [[9, 9, 5, 5], [3, 3, 3, 3]])
def test_ties_are_one_step(scores):
    roc = Roc.of(np.array(scores, float), np.array([True, False, True, False]))
    assert (roc.auc(), roc.advantage(), roc.tpr(0.25)) == (0.5, 0, 0)


def test_noise_is_not_lifted_by_a_convex_hull():
    rng = np.random.default_rng(0)
    assert np.mean([Roc(*rng.random((2, 100))).auc() for _ in range(300)]) == pytest.approx(
        0.5, abs=0.01
    )


def test_closed_forms_of_uniform_and_concentrated_leakage():
    def normal(n):
        return stats.norm.ppf((np.arange(n) + 0.5) / n)

    uniform = Roc(normal(200_000) + 1, normal(200_000))
    concentrated = Roc(np.r_[normal(196_000), normal(4000) + 5], normal(200_000))
    assert (round(uniform.auc(), 3), round(float(uniform.tpr(0.001)), 3)) == (0.760, 0.018)
    assert (round(concentrated.auc(), 3), round(float(concentrated.tpr(0.001)), 3)) == (0.51, 0.02)


@pytest.mark.parametrize("shift", [0, 1, 3])
@pytest.mark.parametrize(("members", "nonmembers"), [(100, 100), (1600, 400), (300, 3000)])
def test_intervals_cover_the_truth(shift, members, nonmembers):
    figures = standard_figures(nonmembers, 0.1)
    tpr = {fpr: stats.norm.sf(stats.norm.isf(fpr) - shift) for fpr in (0.1, 0.01, 0.001)}
    share = members / (members + nonmembers)
    top = max(10, (members + nonmembers) // 100) / (members + nonmembers)
    cut = optimize.brentq(
        lambda t: share * stats.norm.sf(t - shift) + (1 - share) * stats.norm.sf(t) - top, -9, 9
    )
    truths = {f"tpr@{fpr}": rate for fpr, rate in tpr.items() if fpr * nonmembers >= 1} | {
        "auc": stats.norm.cdf(shift / np.sqrt(2)),
        "balanced_accuracy": stats.norm.cdf(shift / 2),
        "precision_top": share * stats.norm.sf(cut - shift) / top,
        "precision_at_share": 0.1 * tpr[0.01] / (0.1 * tpr[0.01] + 0.9 * 0.01),
    }
    rng = np.random.default_rng(1)
    rocs = [Roc(rng.normal(shift, size=members), rng.normal(size=nonmembers)) for _ in range(400)]
    for name, truth in truths.items():
        low, high = np.array([figures[name].interval(roc) for roc in rocs]).T
        assert np.mean((low <= truth + 1e-12) & (truth <= high + 1e-12)) >= 0.925, name


def test_tpr_interval_allows_for_the_threshold_and_is_not_much_wider_than_needed():
    rng = np.random.default_rng(2)
    rocs = [Roc(rng.normal(2, size=20_000), rng.normal(size=2000)) for _ in range(200)]
    spread = 2 * 1.96 * np.std([roc.tpr(0.01) for roc in rocs])
    width = np.mean([np.diff(tpr_figure(0.01).interval(roc)) for roc in rocs])
    assert 0.9 * spread < width < 1.35 * spread


def test_tpr_interval_covers_with_heavy_ties():
    rng = np.random.default_rng(3)
    truth = stats.binom.sf(stats.binom.isf(0.01, 10, 0.3), 10, 0.6)
    rocs = [Roc(rng.binomial(10, 0.6, 500), rng.binomial(10, 0.3, 500)) for _ in range(300)]
    low, high = np.array([tpr_figure(0.01).interval(roc) for roc in rocs]).T
    assert np.mean((low <= truth) & (truth <= high)) >= 0.95


def test_floors_equal_simulated_noise():
    rng = np.random.default_rng(4)
    rocs = [Roc(rng.random(1500), rng.random(1000)) for _ in range(1500)]
    for name, figure in standard_figures(1000, 0.1).items():
        values, floor = [figure.value(roc) for roc in rocs], figure.floor(rocs[0])
        # Precision at a share bends the TPR, so its floor is taken at the mean TPR.
        assert floor.mean == pytest.approx(np.mean(values), abs=0.15 * np.std(values) + 1e-3), name
        assert np.mean(np.array(values) <= floor.p95 + 1e-12) >= 0.93, name
        assert floor.p95 <= np.quantile(values, 0.975) + 1e-12, name


def test_chance_tpr_is_beta_binomial_at_any_size():
    for fpr, members, nonmembers in [(0.001, 400_000, 1000), (0.1, 50, 90_000), (0.5, 20_000, 20)]:
        j = int(fpr * nonmembers) + 1
        exact = stats.betabinom.pmf(np.arange(members + 1), members, j, nonmembers - j + 1).cumsum()
        assert floors.chance_tpr(fpr, members, nonmembers, (0.95,)) == [
            np.searchsorted(exact, 0.95) / members
        ]


def test_low_rates_are_unresolved_or_added_as_records_allow():
    few = tpr_figure(0.001).estimate(Roc(np.arange(500.0), np.arange(999.0)))
    assert (few.value, few.low, few.high, few.needs) == (None, None, None, 1000)
    assert "tpr@0.0001" in standard_figures(10_000, 0.1)
    assert "tpr@0.0001" not in standard_figures(9999, 0.1)


def test_perfect_separation_still_has_an_interval():
    roc = Roc(np.arange(50.0) + 100, np.arange(50.0))
    assert all(0.5 < figure.estimate(roc).low < 1 for figure in (AUC, BALANCED_ACCURACY))


def test_epsilon_bound_is_valid_and_tight_for_a_laplace_mechanism():
    rng = np.random.default_rng(5)
    bounds = [
        epsilon_bound(Roc(rng.laplace(1.5, size=20_000), rng.laplace(size=20_000)))
        for _ in range(60)
    ]
    assert np.mean(np.array(bounds) > 1.5 + DELTA) <= 0.05
    assert np.median(bounds) > 1.35


def test_epsilon_sees_leakage_in_either_direction():
    sure_nonmembers = Roc(np.zeros(1000), np.r_[np.zeros(700), -np.ones(300)])
    assert epsilon_bound(sure_nonmembers) > 3


@pytest.mark.parametrize(
    ("members", "nonmembers", "levels"), [(300, 300, 10**9), (950, 50, 10**9), (950, 50, 2)]
)
def test_p_value_is_valid_without_signal(members, nonmembers, levels):
    rng = np.random.default_rng(6)

    def scores(n):
        return rng.random(n) if levels > 2 else (rng.random(n) > 0.002).astype(float)

    p = np.array(
        [separation_p_value(Roc(scores(members), scores(nonmembers))) for _ in range(1000)]
    )
    assert np.mean(p <= 0.05) <= 0.05


def test_p_value_finds_a_few_exposed_people_that_auc_misses():
    noise = np.linspace(0, 1, 2000)
    roc = Roc(np.r_[noise[::2][:980].repeat(2), np.full(20, 5.0)], noise)
    assert AUC.estimate(roc).low < 0.5
    assert separation_p_value(roc) < 0.001


def test_repeats_are_judged_against_a_random_split():
    rng = np.random.default_rng(7)
    groups, first_half = rng.integers(700, size=1000), np.arange(1000) < 500
    assert (
        np.mean([repeats_p_value(groups, rng.permutation(first_half)) < 0.01 for _ in range(100)])
        <= 0.03
    )
    assert repeats_p_value(np.r_[np.arange(980), np.arange(20)], first_half) < 0.01
    assert repeats_p_value(np.r_[np.arange(20), np.arange(980)], first_half) < 0.01


def test_column_shift_ignores_rare_columns_and_finds_a_small_shift():
    rng = np.random.default_rng(8)
    is_member = np.arange(2000) < 1900
    assert column_shift_p_value((rng.random((2000, 500)) < 0.001).astype(float), is_member) > 0.01
    shifted = rng.normal(size=(2000, 100))
    shifted[~is_member, 7] += 0.7
    assert column_shift_p_value(shifted, is_member) < 0.01
