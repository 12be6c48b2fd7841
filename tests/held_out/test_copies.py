import numpy as np
import pandas as pd
import pytest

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
