import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import genclass as gc
from genclass.core import resources
from genclass.tables.formulas import Design
from genclass.tables.transforms import require_safe_formula
from tests.examples import gap_from_r

AWKWARD = [
    "it's",
    'say "a"',
    "a`b",
    "`",
    "back\\slash",
    "__import__('os').abort()",
    "x + y ~ z",
    "{1/0}",
    ".",
    "1",
    "class",
    "log",
    "np",
    "_column0_",
    "größe (µm)",
    "two\nlines",
]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": rng.gamma(3, size=60),
            "z": rng.normal(size=60),
            "n": rng.integers(1, 4, 60),
            "f": rng.choice(["p", "q", "r"], 60),
            "g": rng.choice(["u", "v"], 60),
            "y": rng.choice(["no", "yes"], 60),
        },
        index=rng.integers(0, 10, 60),
    )


def features(formula, train, new=None, dummies=True):
    return Design.of(formula, train, dummies).features(train if new is None else new)


def test_dotted_names_give_the_probabilities_of_r():
    iris = gc.datasets.iris()
    model = gc.LDA(formula="Species ~ Petal.Width + Petal.Length").fit(iris)
    assert gap_from_r("iris_petals", "lda", model.predict_proba(iris), model.classes_) < 1e-8
    assert model.feature_names_in_.tolist() == ["Petal.Width", "Petal.Length"]


@pytest.mark.parametrize(
    "right",
    [
        "x + f",
        "x * f",
        "f * g",
        "f / x",
        "(x + z + g)**2",
        "log(x) + I(z**2) + np.sqrt(x):z",
        "scale(x) + center(z) + I(scale(x) * scale(z))",
        "poly(x, 3) + C(n)",
        "bs(z, df=4, extrapolation='extend') + cr(x, df=3)",
        "{x / 2} + standardize(z)",
    ],
)
def test_new_rows_get_the_matrix_that_formulaic_gives(table, right):
    train, new = table[:40], table[40:].reset_index(drop=True)
    spec = formulaic.model_matrix(right, train.reset_index(drop=True)).model_spec
    expected = np.asarray(spec.get_model_matrix(new), float)[:, 1:]
    found = features(f"y ~ {right}", train, new).to_numpy()
    assert_allclose(np.sort(found, axis=1), np.sort(expected, axis=1), atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ .", ["x", "z", "n", "f[q]", "f[r]", "g[v]"]),
        ("y ~ . - f - n - 1", ["x", "z", "g[v]"]),
        ("factor(y) ~ C(n, levels=[3]) + poly(x, 2)", 4),
        ("~ x:g", ["x:g[u]", "x:g[v]"]),
        ("x + I(z > 0)", ["x", "I(z > 0)[True]"]),
        ("y ~ C(n)", ["C(n)[2]", "C(n)[3]"]),
    ],
)
def test_names_of_the_features(table, formula, names):
    found = features(formula, table).columns.tolist()
    assert (len(found) if isinstance(names, int) else found) == names


def test_the_baseline_is_the_first_level_that_occurs(table):
    ordered = table.assign(f=pd.Categorical(table["f"], ["unused", "r", "q", "p"]))
    assert features("y ~ f", ordered).columns.tolist() == ["f[q]", "f[p]"]
    assert_array_equal(features("y ~ C(f, levels=['q'])", table).sum(axis=1), table["f"] != "q")


def test_a_caret_is_a_power_as_in_r(table):
    assert_allclose(features("y ~ I((n + 1)^2 + 1e-1)", table).iloc[:, 0], (table.n + 1) ** 2 + 0.1)


@pytest.mark.parametrize("dtype", ["str", "string", object, "category"])
def test_missing_values_stay_missing_and_no_row_vanishes(table, dtype):
    incomplete = table.reset_index(drop=True).astype({"f": dtype, "n": "Int64"})
    incomplete.loc[0, "f"], incomplete.loc[1, "x"], incomplete.loc[2, "n"] = None, np.nan, pd.NA
    found = features("y ~ f + scale(x) + I(x > 2) + log(n) + x:f", incomplete)
    assert len(found) == 60
    assert [row.index[row].tolist() for _, row in found.isna()[:4].iterrows()] == [
        ["f[q]", "f[r]", "x:f[p]", "x:f[q]", "x:f[r]"],
        ["scale(x)", "I(x > 2)[True]", "x:f[p]", "x:f[q]", "x:f[r]"],
        ["log(n)"],
        [],
    ]
    assert_allclose(found["scale(x)"], (incomplete.x - incomplete.x.mean()) / incomplete.x.std())


def test_an_unseen_level_is_integrated_out_with_a_warning(table):
    model = gc.LDA(formula="y ~ x + f").fit(table)
    with pytest.warns(UserWarning, match="'f' has the value 'new'"):
        found = model.predict_proba(table.assign(f="new"))
    assert_allclose(found, gc.LDA(formula="y ~ x").fit(table).predict_proba(table))


def test_a_row_with_nothing_observed_gets_the_class_prior(table):
    model = gc.LDA(formula="y ~ poly(x, 2) + f + C(n)").fit(table)
    empty = pd.DataFrame({"x": [None], "f": [np.nan], "n": [pd.NA]})
    assert_allclose(model.predict_proba(empty)[0], model.class_prior_)


def test_a_factor_with_one_level_is_named_as_constant(table):
    with pytest.warns(UserWarning, match=r"Ignoring 'f\[p\]'"):
        gc.LDA(formula="y ~ x + f").fit(table.assign(f="p"))


def test_factors_can_stay_whole(table):
    found = features("y ~ n + f + C(n) + f:g + x:z", table, dummies=False)
    assert found.index.equals(table.index)
    assert found["n"].dtype.kind == "i"
    assert found["C(n)"].dtype == "category"
    assert_array_equal(found["f"], table["f"])
    assert_array_equal(found["f:g"], table["f"] + ":" + table["g"])
    assert_array_equal(found["x:z"], table["x"] * table["z"])
    with pytest.raises(ValueError, match="x:f multiplies numbers by categories"):
        features("y ~ x:f", table, dummies=False)


@pytest.mark.parametrize("name", AWKWARD)
def test_a_name_is_only_a_name(table, name):
    expected = table[["x", "z"]].to_numpy()
    renamed = table[["x", "z", "y"]].rename(columns={"x": name})
    quoted = "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
    for formula in ("y ~ .", f"y ~ {quoted} + z", f"y ~ Q({name!r}) + z"):
        found = features(formula, renamed)
        assert found.columns.tolist() == [name, "z"]
        assert_array_equal(found, expected)
        require_safe_formula(formula)
    assert_array_equal(features(f"y ~ np.log({quoted})", renamed), np.log(expected[:, :1]))
    assert Design.of(f"{quoted} ~ .", renamed, True).variables == ("z", "y")


def test_columns_that_are_numbered(table):
    numbered = table[["x", "z", "y"]].set_axis([0, 1, 2], axis=1)
    expected = gc.LDA().fit(table[["x", "z"]], table["y"]).means_
    assert_allclose(gc.LDA(formula="`2` ~ .").fit(numbered).means_, expected)


def test_labels_may_come_apart_from_the_frame(table):
    model = gc.LDA(formula="y ~ .").fit(table[["x", "z"]], table["y"])
    assert_allclose(model.means_, table.groupby("y")[["x", "z"]].mean())


@pytest.mark.slow
def test_state_survives_pickle_and_is_learnt_again_in_each_fold(table):
    model = gc.QDA(formula="y ~ scale(x) + poly(z, 2) + g").fit(table)
    copy = pickle.loads(pickle.dumps(model))
    assert_allclose(copy.predict_proba(table[:1]), model.predict_proba(table)[:1])
    assert_allclose(
        cross_val_score(model, table, table["y"], scoring="neg_log_loss"),
        cross_val_score(
            gc.QDA(formula="y ~ x + z + I(z^2) + g"), table, table["y"], scoring="neg_log_loss"
        ),
    )


def test_other_python_runs_in_memory(table):
    found = features("y ~ np.clip(z, 0, 1) + x.round() + `f`.str.upper()", table)
    assert_array_equal(found.iloc[:, :2], np.c_[table.z.clip(0, 1), table.x.round()])
    assert_array_equal(found.iloc[:, 2], table.f == "q")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ w", "names 'w', but the columns are 'x'"),
        ("y ~ . - id", "names 'id'"),
        ("y ~ log(Petal.Width)", "names 'Petal.Width'"),
        ("y ~ x z", "Cannot read the formula.*`x` and `z`"),
        ("y ~ log(x", "Cannot read the formula"),
        ("y ~ I(x +)", "Cannot read the formula"),
        ("y ~ x | z", "several parts"),
        ("y + f ~ x", "must be one column"),
        ("y ~ 1", "leaves no feature"),
        ("y ~ x + I(2)", "names no column"),
        ("y ~ x + y", "cannot be a feature"),
        ("w ~ x", "lacks the labels, column 'w'"),
        ("y ~ mine(x)", r"Cannot compute mine\(x\).*may call"),
        ("y ~ log(f)", r"Cannot compute log\(f\)"),
        ("y ~ log(z)", r"log\(z\) is undefined in rows \d"),
        ("y ~ log(n - 1)", r"infinity.*log\(n - 1\)"),
        ("y ~ I(x - x.mean())", "depends on the other rows"),
        (3, "must be text"),
    ],
)
def test_a_faulty_formula_is_explained(table, formula, message):
    with pytest.raises(ValueError, match=message):
        gc.LDA(formula=formula).fit(table)


def test_a_faulty_table_is_explained(table, monkeypatch):
    model = gc.LDA(formula="y ~ x + f").fit(table)
    with pytest.raises(ValueError, match="lacks the column 'f', and has 'F'"):
        model.predict(table.rename(columns={"f": "F"}))
    with pytest.raises(ValueError, match="several columns named 'x'"):
        model.predict(table[["x", "x", "f"]])
    with pytest.raises(ValueError, match="'x' is not numeric"):
        model.predict(table.assign(x="a"))
    with pytest.raises(ValueError, match="'x' is of type datetime"):
        model.fit(table.assign(x=pd.Timestamp("2020-01-01")))
    monkeypatch.setattr(resources, "_installed_bytes", lambda: 10_000)
    with pytest.raises(MemoryError, match=r"'f'.*identifier"):
        model.fit(table.assign(f=[f"row {i}" for i in range(60)]))


@pytest.mark.parametrize(
    "right",
    [
        "I(__import__('os').getcwd())",
        "np.load('file')",
        "x.clip(0)",
        "I(`x`.values)",
        "I(x[0])",
        "log(*x)",
        "scale(x, center=open('file'))",
        "I([print(x)])",
        "{print(x)}",
    ],
)
def test_code_is_told_from_a_safe_formula(right):
    require_safe_formula("y ~ . - id + np.sin(2 * np.pi * -t) + C(f, levels=['a']):I(class > 1)")
    with pytest.raises(ValueError, match="which is Python code"):
        require_safe_formula(f"y ~ z + {right}")


def test_centred_log_ratios_ignore_a_row_s_total(tmp_path):
    iris = gc.datasets.iris().set_axis([*"abcd", "y"], axis=1)
    with pytest.warns(UserWarning, match="Ignoring 'clr"):
        model = gc.LDA(formula="y ~ clr(a, b, c, d)").fit(iris)
    assert model.features_ == ("clr(a)", "clr(b)", "clr(c)", "clr(d)")
    gc.save(model, tmp_path / "model.nc")
    parts = iris[[*"abcd"]].div(iris[[*"abcd"]].sum(axis=1), axis=0)
    ratios = gc.LDA(formula="y ~ log(a / d) + log(b / d) + log(c / d)").fit(iris)
    assert_allclose(
        gc.load(tmp_path / "model.nc").predict_proba(parts), ratios.predict_proba(iris), atol=1e-9
    )
    with pytest.raises(ValueError, match=r"undefined in rows 0"):
        model.predict(parts.assign(a=0.0))
