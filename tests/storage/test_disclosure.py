"""What can be read of the training rows from a saved file."""

import warnings

import h5py
import numpy as np
import pandas as pd
import pytest

import genclass as gc
from genclass.cli import main
from genclass.storage.disclosure import _parts

pytestmark = pytest.mark.filterwarnings("ignore:Ignoring", "ignore:Share")
X = np.random.default_rng(0).normal(size=(60, 50))
Y = np.arange(60) % 6
BIRDS = gc.datasets.penguins().dropna().reset_index(drop=True)
ONE_ON_ZED = BIRDS.assign(island=BIRDS["island"].astype(str).where(BIRDS.index != 200, "Zed"))


def closest_to_a_row(path, rows):
    """The largest correlation of any of the rows with any run of numbers in the file."""
    with h5py.File(path) as file:
        numbers = np.concatenate([file["genclass"][name][...] for name in ("float64", "float32")])
    runs = np.lib.stride_tricks.sliding_window_view(numbers.clip(-1e9, 1e9), rows.shape[1])

    def unit(V):
        V = V - V.mean(axis=1, keepdims=True)
        return np.nan_to_num(V / (np.linalg.norm(V, axis=1, keepdims=True) + 1e-300))

    return np.abs(unit(runs) @ unit(rows).T).max()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "d", "small"), [(300, 30, 10), (300, 30, 5), (12, 40, 6), (200, 20, 100)]
)
def test_the_default_file_holds_no_row(n, d, small, tmp_path):
    values, y = np.random.default_rng(0).normal(size=(n, d)).round(3), np.arange(n) < small
    rows = np.vstack([values, values - np.where(y[:, None], *(values[k].mean(0) for k in (y, ~y)))])
    table = pd.DataFrame(values).add_prefix("x").assign(y=np.where(y, "a", "b"))
    # A flag of one row, and one that is common in one class and has one row in the other.
    table = table.assign(once=1 * (table.index == 1), often=1 * ((table.index == 2) | ~y))
    table.to_csv(tmp_path / "rows.csv", index=False)
    assert main(f"fit {tmp_path}/rows.csv --target y -o {tmp_path}/m.nc".split()) == 0
    assert closest_to_a_row(tmp_path / "m.nc", rows) < 0.98


@pytest.mark.slow
def test_that_search_finds_a_row_where_there_is_one(tmp_path):
    model = gc.Stack([gc.BayesianLDA(), gc.Stack()]).fit(
        np.c_[X[:, :20], np.arange(60) == 7], Y % 2
    )
    gc.save(model, tmp_path / "m.nc")
    assert closest_to_a_row(tmp_path / "m.nc", X[[7], :20] - X[1::2, :20].mean(axis=0)) > 0.999


@pytest.mark.slow
def test_the_default_stack_keeps_nothing_about_a_rare_level(tmp_path):
    names = pd.Categorical([f"bird {i}" for i in BIRDS.index])
    stack = gc.Stack(formula="species ~ .").fit(ONE_ON_ZED.assign(name=names))
    with warnings.catch_warnings(action="error"):
        gc.save(stack, tmp_path / "m.nc")
    with h5py.File(tmp_path / "m.nc") as file:
        document = file["genclass/document"][...].tobytes()
    assert b"Biscoe" in document
    assert b"Zed" not in document
    assert b"bird" not in document
    with pytest.warns(UserWarning, match="'Zed'"):
        assert stack.predict(ONE_ON_ZED.loc[[200]]) == "Gentoo"


@pytest.mark.parametrize(("rows", "is_kept"), [(8, False), (29, False), (30, True)])
def test_higher_powers_are_kept_only_for_large_classes(rows, is_kept, tmp_path):
    y = np.arange(60) < rows
    gc.save(gc.BayesianQDA().fit(X[:, :2], y), tmp_path / "m.nc")
    model = gc.load(tmp_path / "m.nc")
    assert any(getattr(part, "tails", None) is not None for part in _parts(model)) == is_kept
    assert model.partial_fit(X[:, 2:4], y).class_count_.sum() == 120


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "table", "reason"),
    [
        (gc.KernelNB(), (X[:, :2], Y), "kernel"),
        (gc.Stepwise(), (X, np.r_[9, Y[1:]]), r"one or two rows \(9\)"),
        (gc.BayesianQDA(), (X[:, :10], Y), "subspace"),
        (gc.Stack(), (X, Y), "subspace"),
        (gc.BayesianLDA(), (X[:30], Y[:30]), "subspace"),
        (gc.BayesianLDA(formula="species ~ ."), (ONE_ON_ZED,), "A level of 'island'"),
        (gc.MixedNB(formula="species ~ ."), (ONE_ON_ZED,), "A level of 'island'"),
        (gc.BayesianMixtureDA(n_subclasses=2, random_state=0), (X[:, :1], Y % 2), "subclass"),
    ],
)
def test_save_says_why_a_file_gives_rows_away(model, table, reason, tmp_path):
    model.fit(*table)
    with pytest.warns(UserWarning, match=f"Share .*m.nc only as you would .*{reason}"):
        gc.save(model, tmp_path / "m.nc")


@pytest.mark.parametrize(
    ("model", "d"), [(gc.LDA(), 50), (gc.BayesianQDA(), 9), (gc.GaussianNB(), 50), (gc.Stack(), 9)]
)
def test_otherwise_it_is_silent(model, d, tmp_path):
    model.fit(X[:, :d], Y)
    with warnings.catch_warnings(action="error"):
        gc.save(model, tmp_path / "m.nc")
    assert (tmp_path / "m.nc").exists()


@pytest.mark.slow
def test_a_heavy_weight_does_not_make_one_row_many(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=61), "language": [*"ab" * 30, "Tagalog"]})
    model = gc.Stack(random_state=0).fit(X, [*range(2)] * 30 + [2], np.r_[np.ones(60), 8.5])
    with pytest.warns(UserWarning, match="one or two rows"):
        gc.save(model, tmp_path / "model.nc")
    assert b"Tagalog" not in (tmp_path / "model.nc").read_bytes()
