import numpy as np
import pandas as pd
import pytest

from tests.examples import load


@pytest.mark.parametrize("name", ["led7digit", "haberman", "iris", "penguins_mixed"])
def test_rows_that_are_equal_by_chance_stand_alone(name):
    X, y = load(name)
    assert effective_groups(X, pd.factorize(y)[0]) is None


def test_copies_share_a_group_with_text_and_missing_cells():
    X, y = load("penguins_mixed")
    origin = np.random.default_rng(0).integers(0, len(X), 400)
    found = effective_groups(X.iloc[origin], pd.factorize(y)[0][origin])
    np.testing.assert_array_equal(found, pd.factorize(origin)[0])


def test_an_oversampled_minority_is_found_among_coarse_columns():
    rng = np.random.default_rng(0)
    minority = np.repeat(rng.integers(0, 8, (8, 3)), 6, axis=0)
    X, codes = np.vstack([rng.integers(0, 8, (3000, 3)), minority]), np.repeat([0, 1], [3000, 48])
    found = effective_groups(X, codes)
    assert [len(set(found[codes == k])) for k in (0, 1)] == [3000, 8]


def test_copies_join_the_stated_groups_that_they_lie_in():
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[50:] = X[:10]
    found = effective_groups(X, np.arange(60) % 2, [f"site {i // 10}" for i in range(60)])
    assert found[::10].tolist() == [0, 1, 2, 3, 4, 0]
