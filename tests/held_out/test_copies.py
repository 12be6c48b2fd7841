import numpy as np
import pandas as pd
import pytest

import genclass as gc
from genclass.tables.labelled import Labelled
from tests.examples import load


@pytest.mark.parametrize("name", ["led7digit", "haberman", "iris", "penguins_mixed", "house_votes"])
def test_rows_that_are_equal_by_chance_stand_alone(name):
    assert Labelled.of(*load(name)).groups is None


def test_copies_share_a_group_with_text_and_missing_cells():
    X, y = load("penguins_mixed")
    origin = np.random.default_rng(0).integers(0, len(X), 400)
    found = Labelled.of(X.iloc[origin], y.iloc[origin]).groups
    np.testing.assert_array_equal(pd.factorize(found)[0], pd.factorize(origin)[0])


def test_doubled_rows_are_found_among_many_yes_no_columns():
    X = np.random.default_rng(0).integers(2, size=(50, 60))
    found = Labelled.of(np.tile(X, (2, 1)), np.arange(100) % 2).groups
    assert pd.factorize(found)[0].tolist() == [*range(50)] * 2


def test_groups_that_share_copied_rows_become_one():
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[50:] = X[:10]
    table = Labelled.of(X, np.arange(60) % 2, groups=[f"site {i // 10}" for i in range(60)])
    assert table.groups[::10].tolist() == [0, 1, 2, 3, 4, 0]


def test_copies_in_different_groups_do_not_make_noise_predictable():
    X, y = np.random.default_rng(0).normal(size=(60, 5)).repeat(2, 0), np.arange(120) // 2 % 2
    stack = gc.Stack(random_state=0).fit(X, y, groups=np.arange(120))
    assert stack.summary()["log_loss"].min() > 0.6
