"""The spike-and-slab posterior, against SciPy, importance sampling and refits."""

import tracemalloc

import numpy as np
import pytest
from scipy import special, stats

from genclass.core.moments import Moments
from genclass.core.rows import Rows
from genclass.core.rule import log_posterior
from genclass.core.structure import POOLED_DIAGONAL
from genclass.families.centroids import spike_and_slab
from genclass.families.centroids import threshold as centroids
from genclass.families.centroids.spike_and_slab import SpikeAndSlab
from genclass.held_out.folds import deal


def planted(n, d, K=3, share=0.3, width=1.0, seed=0, missing=0.0):
    """Rows from the model, in assorted units, and which features differ."""
    rng = np.random.default_rng(seed)
    differs, codes = rng.random(d) < share, np.arange(n) % K
    X = (differs * width * rng.normal(size=(K, d)))[codes] + rng.normal(size=(n, d))
    X[rng.random(X.shape) < missing] = np.nan
    return Rows(X * rng.uniform(0.5, 2, d) + rng.normal(size=d), codes, K), differs


def posterior_of(rows, *prior):
    return SpikeAndSlab.of(Moments.of(rows, POOLED_DIAGONAL), *prior)


def log_evidence(x, codes, width):
    """Of one feature, with a very wide normal for the flat centre and a grid for log σ."""
    x, codes = x[~np.isnan(x)], codes[~np.isnan(x)]
    shape = np.eye(len(x)) + width**2 * (codes[:, None] == codes)
    sds = np.exp(np.linspace(-2, 3, 60))
    return special.logsumexp(
        [stats.multivariate_normal(cov=sd**2 * shape + 1e5).logpdf(x) for sd in sds]
    )


def test_inclusion_and_predictive_equal_numerical_integration():
    rows, _ = planted(14, 2, share=1, missing=0.1)
    new, posterior = np.array([[0.3, -1.0]]), posterior_of(rows, 0.3, 0.8)

    def mixture(x, codes):
        return np.log([0.7, 0.3]) + [log_evidence(x, codes, width) for width in (0, 0.8)]

    before = np.array([mixture(x, rows.codes) for x in rows.X.T])
    assert posterior.inclusion == pytest.approx(special.softmax(before, axis=1)[:, 1], abs=1e-3)
    after = [mixture(x, np.append(rows.codes, 1)) for x in np.vstack([rows.X, new]).T]
    expected = (special.logsumexp(after, axis=1) - special.logsumexp(before, axis=1)).sum()
    assert posterior.log_density(new)[0, 1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_draws_agree_with_the_closed_forms():
    rows, _ = planted(24, 5, share=0.6, width=0.7, missing=0.1)
    posterior, rng = posterior_of(rows, 0.4, 0.7), np.random.default_rng(0)
    draws = posterior.sampled(40_000, rng)
    assert draws.log_density(rows.X) == pytest.approx(posterior.log_density(rows.X), abs=0.03)
    assert draws.means.mean(axis=0) == pytest.approx(posterior.at_mean().means, abs=0.015)
    assert draws.others["included"][1].mean(0) == pytest.approx(posterior.inclusion, abs=0.01)
    ours, theirs = posterior.sample(1, 4000, rng), draws.sample(1, 4000, rng)
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-3


@pytest.mark.slow
def test_conditioned_draws_equal_resampled_ones_and_ignore_the_other_rows():
    rows, _ = planted(24, 5, share=0.6, width=0.7, missing=0.1)
    posterior, X = posterior_of(rows, 0.4, 0.7), rows.X[:4]
    edges = np.tile([0, 5000, 5000, 20_000], (4, 1))
    exact = posterior.conditioned(20_000, 0)(X, edges)
    draws = posterior.sampled(20_000, np.random.default_rng(0)).conditioned(20_000, 0)(X, edges)
    quantiles = [np.quantile(v[0] - v[2], [0.1, 0.5, 0.9], axis=1) for v in (exact, draws)]
    assert quantiles[0] == pytest.approx(quantiles[1], abs=0.08)
    assert posterior.conditioned(20_000, 0)(X[2:3], edges[:1]) == pytest.approx(exact[:, 2:3])


@pytest.mark.slow
def test_intervals_on_wide_data_take_little_memory():
    rows, _ = planted(40, 5000, K=2, share=0.01)
    posterior = posterior_of(rows)
    tracemalloc.start()
    posterior.conditioned(1000, 0)(rows.X[:1], np.array([[0, 500, 1000]]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7


@pytest.mark.slow
def test_inclusion_is_calibrated_and_the_prior_is_recovered():
    rows, differs = planted(45, 20_000, share=0.1, width=0.8)
    posterior = posterior_of(rows)
    assert (posterior.share, posterior.width) == pytest.approx((0.1, 0.8), rel=0.1)
    bins = np.digitize(posterior.inclusion, [0.05, 0.2, 0.5, 0.8])
    for b in range(5):
        stated = posterior.inclusion[bins == b].mean()
        assert differs[bins == b].mean() == pytest.approx(stated, abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("module", [spike_and_slab, centroids])
@pytest.mark.parametrize(("n", "d"), [(100, 10), (40, 1000)])
def test_noise_includes_nothing_and_scores_chance(module, n, d):
    losses = []
    for seed in range(4):
        rows, _ = planted(n, d, K=2, share=0, seed=seed)
        assert (posterior_of(rows).inclusion > 0.5).sum() <= 1
        scores = log_posterior(module.left_out(rows), np.full(2, 0.5))
        losses.append(-scores[np.arange(n), rows.codes].mean())
    assert np.mean(losses) == pytest.approx(np.log(2), abs=0.06)


def test_left_out_equals_refits_under_the_prior_of_the_other_folds():
    rows, _ = planted(21, 6, share=0.5, missing=0.1)
    result = spike_and_slab.left_out(rows)
    for train, positions in deal(rows, None, 5)[0]:
        chosen = posterior_of(rows[train])
        for i in positions:
            refit = posterior_of(rows[np.arange(21) != i], chosen.share, chosen.width)
            assert result[i] == pytest.approx(refit.log_density(rows.X[[i]])[0])


def test_left_out_drops_a_feature_that_only_the_row_varies():
    rows, _ = planted(21, 4)
    marked = Rows(np.column_stack([rows.X, np.arange(21) == 3]), rows.codes, 3)
    for left_out, setting in ((spike_and_slab.left_out, (0.3, 1)), (centroids.left_out, (0.5,))):
        assert left_out(marked, *setting)[3] == pytest.approx(left_out(rows, *setting)[3])
