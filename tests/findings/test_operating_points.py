import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import genclass as gc
from genclass.findings.operating_points import rates
from tests.drawn import marks
from tests.examples import load

X, y = load("pima")
RARE = y.value_counts().idxmin()


@pytest.fixture(scope="module")
def comparison():
    return gc.compare(X, y, ["lda", "qda"])


def test_the_rates_are_the_confusion_matrixs_with_wilsons_limits(comparison):
    risk = comparison.pointwise["probability"].sel(model="qda", label=RARE)
    tn, fp, fn, tp = metrics.confusion_matrix(y == RARE, risk >= 0.2).ravel().tolist()
    row = gc.operating_points(comparison, model="qda").loc[0.2]
    assert row[["found", "missed", "false_alarms"]].tolist() == [tp, fn, fp]
    counts = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
    for name, (right, wrong) in counts.items():
        test = stats.binomtest(right, right + wrong)
        expected = [test.statistic, *test.proportion_ci(0.9, "wilson")]
        assert row[[name, f"{name}_lower", f"{name}_upper"]].tolist() == pytest.approx(expected)


@pytest.mark.slow
def test_the_intervals_cover_with_groups_and_would_not_without():
    rng, covered = np.random.default_rng(0), []
    truth = stats.norm.sf(0.8 - 1.5), stats.norm.cdf(0.8)
    for _ in range(300):
        groups = np.repeat(np.arange(150), rng.integers(1, 12, 150))
        ill = (rng.random(150) < 0.2)[groups]
        score = 1.5 * ill + 0.8 * rng.normal(size=150)[groups] + 0.6 * rng.normal(size=len(ill))
        both = [
            rates(stats.norm.cdf(score - 0.8), ill, 0.5, g, 0.9).to_numpy() for g in (groups, None)
        ]
        covered.append([(row[[1, 4]] <= truth) & (truth <= row[[2, 5]]) for (row,) in both])
    with_groups, without = np.mean(covered, axis=0)
    assert (abs(with_groups - 0.9) < 0.05).all()
    assert (without < 0.75).all()


def test_repeating_each_row_in_its_group_adds_no_certainty(comparison):
    rows = np.repeat(np.arange(len(y)), 4)
    repeated = gc.compare(X.iloc[rows], y.iloc[rows], ["lda"], groups=rows, random_state=0)
    once, again = (gc.operating_points(c, "lda").loc[0.3] for c in (comparison, repeated))
    widths = [row["sensitivity_upper"] - row["sensitivity_lower"] for row in (once, again)]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


def test_the_roc_curve_is_drawn_through_its_operating_points(comparison):
    ax = gc.plot_roc(comparison, model="lda", thresholds=[0.2, 0.5])
    points = gc.operating_points(comparison, "lda", thresholds=[0.2, 0.5])
    assert metrics.auc(*marks(ax, "curve")[0].get_data()) == pytest.approx(
        comparison.table.loc["lda", "auc"]
    )
    expected = [1 - points["specificity"], points["sensitivity"]]
    np.testing.assert_allclose(marks(ax, "thresholds")[0].get_data(), expected)


def test_more_classes_get_a_curve_each_or_need_a_label():
    features, labels = load("iris")
    model = gc.LDA().fit(features, labels)
    assert len(marks(gc.plot_roc(model, features, labels), "curve")) == 3
    with pytest.raises(ValueError, match="both of the class"):
        gc.plot_roc(model, features[:50], labels[:50])
    with pytest.raises(ValueError, match="Name the class"):
        gc.operating_points(gc.compare(features, labels, "lda"))


def test_extreme_thresholds_and_faults(comparison):
    ends = gc.operating_points(comparison, thresholds=[0, 1])
    assert ends["sensitivity"].tolist() == [1, 0]
    assert ends[["npv", "ppv"]].isna().to_numpy().tolist() == [[True, False], [False, True]]
    with pytest.raises(ValueError, match="from 0 to 1"):
        gc.operating_points(comparison, thresholds=[20])
    with pytest.raises(ValueError, match="No model 'rda'"):
        gc.operating_points(comparison, "rda")
    with pytest.raises(TypeError, match="result of compare"):
        gc.operating_points(gc.LDA())
