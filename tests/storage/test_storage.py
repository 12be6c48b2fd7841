"""save and load: the same predictions, no code, and no damaged file taken for a model."""

import datetime as dt
import json
import pickle
import subprocess
import sys
from dataclasses import dataclass, fields
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import h5py
import joblib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.linear_model import LogisticRegression

import genclass as gc
from genclass.classifiers import catalogue
from genclass.classifiers.base import GenerativeClassifier
from genclass.core.densities import ClassDensities
from genclass.core.matrices import Dense
from genclass.storage import netcdf, records
from genclass.storage.encoding import decode, encode
from tests.examples import DATA, load
from tests.saved_models import SAVED, cases, fitted, kept_rows, predictions, readings, typicalities

KEPT = sorted(SAVED.glob("format-*/*.nc"))
X, Y = load("iris_petals")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.nc"


def reloaded(model, path):
    gc.save(model, path)
    return gc.load(path)


def rewrite(path, old, new):
    """Change the saved document, as an editor of netCDF files could."""
    with h5py.File(path, "a") as file:
        text = file["genclass/document"][...].tobytes().decode()
        assert old in text
        del file["genclass/document"]
        file["genclass/document"] = np.frombuffer(text.replace(old, new).encode(), np.uint8)


def kept_id(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.parametrize("kept", KEPT, ids=kept_id)
def test_a_kept_file_predicts_as_when_it_was_saved(kept):
    rows, expected = kept_rows(kept)
    found = predictions(gc.load(kept), rows)
    np.testing.assert_allclose(found.pop("probability"), expected.pop("probability"), atol=1e-9)
    assert all(found[key] == expected[key] for key in ("model", "classes", "features"))


@pytest.mark.slow
@pytest.mark.parametrize("kept", KEPT, ids=kept_id)
def test_a_kept_file_has_the_intervals_and_the_summary_that_it_had(kept):
    found = readings(gc.load(kept), kept_rows(kept)[0])
    for name, expected in json.loads(kept.with_suffix(".readings.json").read_text()).items():
        close = {"atol": 0.015} if name in ("lower", "upper") else {"rtol": 1e-7, "atol": 1e-12}
        np.testing.assert_allclose(found[name], expected, err_msg=name, **close)


@pytest.mark.parametrize("kept", KEPT, ids=kept_id)
def test_a_kept_file_gives_the_typicality_that_it_gave(kept):
    expected = json.loads(kept.with_suffix(".typicality.json").read_text())
    found = typicalities(gc.load(kept), kept_rows(kept)[0])
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


# These held no moments, or would compile a sampler.
NOT_ADDED_TO = ("stack", "bayes-rule", "rda", "student", "missing", "nuts", "lkj", "formula")
NOT_ADDED_TO += ("bayesian-kernel", "bayesian-mixed-nb-all-kinds", "mixture", "stepwise", "warp")
NOT_ADDED_TO += ("centroids", "gibbs", "unlabelled", "imported")


@pytest.mark.parametrize(
    "kept", [path for path in KEPT if not any(w in path.stem for w in NOT_ADDED_TO)], ids=kept_id
)
def test_partial_fit_on_a_kept_file_equals_a_fit_to_all_rows(kept):
    fresh, X, y = cases()[kept.stem]
    if not hasattr(fresh, "partial_fit"):
        pytest.skip("It does not learn by batches.")
    more = X.iloc[::3].apply(lambda x: x + 0.5 if x.name in (0, "bill_depth_mm") else x)
    continued = gc.load(kept).partial_fit(more, y[::3])
    if "earlier" in kept.stem:  # an earlier study's posterior is that release's own
        fresh.set_params(prior=continued.prior)
    fresh.fit(pd.concat([X, more]), np.concatenate([y, y[::3]]))
    np.testing.assert_allclose(continued.predict_proba(X), fresh.predict_proba(X), atol=1e-8)


def test_every_kind_has_a_kept_file():
    """If this fails, run ``python -m tests.saved_models``."""
    folder = SAVED / f"format-{netcdf.FORMAT_VERSION}"
    assert {path.stem for path in folder.glob("*.nc")} >= set(cases())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_every_classifier_predicts_identically_in_a_new_process(tmp_path):
    expected = {}
    for name, (model, X, y) in cases().items():
        sampled = gc.load(max(SAVED.glob(f"format-*/{name}.nc")))
        # Compiling a sampler is slow, so those fits come from the kept files.
        model = (
            sampled if getattr(sampled, "inference_", "") == "nuts" else fitted(name, model, X, y)
        )
        gc.save(model, tmp_path / f"{name}.nc")
        joblib.dump(model, tmp_path / f"{name}.joblib")
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps(model))
        expected[name] = [predictions(model, X)] * 3
    script = """if True:
        import json, pickle, sys, joblib
        import genclass as gc
        from tests.saved_models import cases, predictions
        found = {}
        for name, (_, X, _) in cases().items():
            stem = f"{sys.argv[1]}/{name}"
            with open(f"{stem}.pickle", "rb") as file:
                models = gc.load(f"{stem}.nc"), joblib.load(f"{stem}.joblib"), pickle.load(file)
            found[name] = [predictions(model, X) for model in models]
        assert "pymc" not in sys.modules
        print(json.dumps(found))
    """
    run = [sys.executable, "-c", script, tmp_path]
    found = json.loads(subprocess.check_output(run, cwd=DATA.parents[1]))
    for name in expected:
        if name.endswith("-wide"):  # stored by eigenvectors, which moves the last digits
            for key in found[name][0].keys() & {"probability", "lower"}:
                digits = 1e-10 if key == "probability" else 1e-5  # draws are in single precision
                np.testing.assert_allclose(found[name][0][key], expected[name][0][key], atol=digits)
                found[name][0][key] = expected[name][0][key]
    assert found == expected


def test_every_field_of_a_record_is_saved():
    for tag, record in records.RECORDS.items():
        assert set(record.attributes.values()) == {f.name for f in fields(record.cls) if f.init}, (
            tag
        )
    assert records.records().keys() == records.RECORDS.keys()


def test_a_renamed_class_and_field_need_no_migration(monkeypatch):
    @dataclass(frozen=True, eq=False)
    class Square(Dense):
        entries: np.ndarray = None

        def __init__(self, entries):
            vars(self).update(values=entries)

    monkeypatch.setitem(records.RECORDS, "matrix.dense", records.Record(Square, "values:entries"))
    for kept in SAVED.glob("format-*/qda.nc"):
        model, (rows, expected) = gc.load(kept), kept_rows(kept)
        assert isinstance(model.densities_.matrices[0], Square)
        np.testing.assert_allclose(model.predict_proba(rows), expected["probability"], atol=1e-9)


@dataclass(frozen=True, eq=False)
class Laplaces(ClassDensities):
    centres: np.ndarray

    def log_density(self, X):
        return stats.laplace.logpdf(X[:, None], self.centres).sum(axis=2)

    marginal = sample = None


class MedianRule(GenerativeClassifier):
    def __init__(self, *, class_prior=None, formula=None):
        self.class_prior, self.formula = class_prior, formula

    def _fit_densities(self, rows):
        return Laplaces(pd.DataFrame(rows.X).groupby(rows.codes).median().to_numpy())


def test_a_new_classifier_needs_only_its_catalogue_entry(path, monkeypatch):
    model = MedianRule().fit(X, Y)
    with pytest.raises(ValueError, match="not one of genclass's classifiers"):
        gc.save(model, path)
    families = [*catalogue.FAMILIES, catalogue.Family("median", MedianRule)]
    monkeypatch.setattr(catalogue, "FAMILIES", families)
    assert predictions(reloaded(model, path), X) == predictions(model, X)


def test_a_file_names_no_module(path):
    gc.save(gc.BayesianQDA(formula="Species ~ .").fit(gc.datasets.iris()), path)
    with h5py.File(path) as file:
        assert "genclass" not in file["genclass/document"][...].tobytes().decode()


@pytest.mark.slow
@pytest.mark.parametrize(
    "labels",
    [
        [-1, 7, 2**40],
        [1.0, 2.0, 5.0],
        ["NA", "=1+1", "é/中\n"],
        [True, False, True],
        [1, "1", 2.5],
        [b"a", b"b", b"c"],
        pd.to_datetime(["2024-01-01", "2024-02-01", "2024-03-01"]),
        pd.cut([1, 5, 9], 3),
        pd.Categorical(["a", "b", "c"], ["z", "c", "b", "a"]),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_labels_come_back_as_given(labels, path):
    y = pd.Series(labels).repeat(50)
    model = gc.BayesianLDA(draws=20).fit(X, y)
    loaded = reloaded(model, path)
    assert loaded.classes_.dtype == model.classes_.dtype
    assert list(map(repr, loaded.predict(X))) == list(map(repr, model.predict(X)))


@pytest.mark.parametrize(
    "value",
    [
        *({1, 2}, frozenset("a"), range(2, 9, 3), {(1, 2): [None, float("inf")]}, 2**80),
        *(Decimal("1.10"), Fraction(1, 3), UUID(int=5), dt.date(2024, 2, 29), dt.time(1, 2)),
        *(dt.datetime(2024, 1, 1, 5), dt.timedelta(1, 2, 3), pd.Timedelta(5), np.float16(0.1)),
        *(pd.Timestamp("2024-06-01", tz="Europe/Oslo"), pd.Period("2024Q2"), np.str_("a")),
        *(np.arange(3, dtype=">i4").astype("i4"), np.empty((0, 2)), pd.Index(["a"], name="n")),
        pd.Series([0.2, 0.8], ["a", "b"], name="share"),
        pd.DataFrame({"a": [1, 2], "b": [0.5, 1]}, ["x", "y"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_survive_the_encoding(value):
    document, numbers = encode(value)
    assert repr(decode(json.loads(json.dumps(document)), numbers)) == repr(value)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_generator_goes_on_where_it_was(make, path):
    model = gc.BayesianLDA(random_state=make(3), draws=10).fit(X, Y)
    assert reloaded(model, path).random_state.random() == model.random_state.random()


@pytest.mark.parametrize(
    "make",
    [
        lambda a: stats.t(df=3, loc=a),
        lambda a: stats.poisson(a),
        lambda a: stats.multivariate_normal([a, 0], [[2, 1], [1, 2]]),
        lambda a: stats.dirichlet([a, 2]),
        lambda a: stats.multinomial(5, [a / 4, 1 - a / 4]),
        lambda a: stats.Uniform(a=0, b=a),
        lambda a: stats.Binomial(n=9, p=a / 4),
        lambda a: stats.Mixture([stats.Normal(mu=a), stats.Normal()], weights=[0.3, 0.7]),
        lambda a: stats.gaussian_kde([0, a, 3, 7], "silverman"),
    ],
)
def test_a_rule_of_scipy_distributions(make, path):
    rule = gc.BayesRule({"a": make(1), "b": make(2)}, {"a": 0.3, "b": 0.7})
    points, _ = rule.sample(20, random_state=0)
    assert np.array_equal(reloaded(rule, path).predict_proba(points), rule.predict_proba(points))


def test_a_loaded_model_goes_on_learning(path):
    first = gc.BayesianQDA(draws=10).partial_fit(X[::2], Y[::2])
    resumed = reloaded(first, path).partial_fit(X[1::2], Y[1::2])
    whole = gc.BayesianQDA().fit(X, Y)
    np.testing.assert_allclose(resumed.predict_proba(X), whole.predict_proba(X), atol=1e-8)


def test_a_loaded_model_keeps_its_parameters_and_output_type(path):
    model = gc.LDA(ddof=0, class_prior=[0.2, 0.3, 0.5]).set_output(transform="pandas").fit(X, Y)
    loaded = reloaded(model, path)
    assert loaded.get_params() == model.get_params()
    pd.testing.assert_frame_equal(loaded.transform(X), model.transform(X))


def test_arviz_opens_the_file(path):
    import arviz as az

    model = gc.BayesianLDA(draws=50, random_state=0).fit(X, Y)
    gc.save(model, path)
    with az.from_netcdf(path) as tree:
        xr.testing.assert_equal(tree.posterior["mu"], model.to_datatree().posterior["mu"])
        assert "mu[setosa, Petal.Width]" in az.summary(tree, var_names="mu", kind="stats").index


def test_draws_for_arviz_are_left_out_where_they_would_be_large(path):
    rng = np.random.default_rng(0)
    gc.save(gc.BayesianQDA().fit(rng.normal(size=(150, 40)), Y), path)
    assert "posterior" not in xr.load_datatree(path)
    assert path.stat().st_size < 10**6


@pytest.mark.parametrize("model", [gc.BayesianLDA(draws=10), gc.BayesianMixedNB(draws=10)])
def test_a_column_name_is_only_a_name(model, path, tmp_path):
    marker = tmp_path / "ran"
    names = [f"__import__('pathlib').Path('{marker}').touch()", 'a`b"c\\', "label", "y ~ {x}/z"]
    frame = gc.datasets.penguins().dropna().iloc[:, [2, 3, 1, 6, 0]].set_axis([*names, "y"], axis=1)
    loaded = reloaded(model.set_params(formula="y ~ .").fit(frame), path)
    assert loaded.feature_names_in_.tolist() == names
    assert np.array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert not marker.exists()


class Triangle(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x

    def _ppf(self, p):
        return np.sqrt(p)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: gc.LDA(), "not fitted"),
        (
            lambda: gc.Stack([gc.LDA(), LogisticRegression()]).fit(X[::10], Y[::10]),
            "Stack.models holds an object of type LogisticRegression",
        ),
        (lambda: LogisticRegression().fit(X, Y), "not one of genclass's classifiers"),
        (lambda: gc.LDA(formula="~ Petal.Width.clip(0, 2)").fit(X, Y), "Python code"),
        (
            lambda: gc.BayesianLDA().fit(X, Y).set_params(prior=lambda: None),
            "BayesianLDA.prior holds code",
        ),
        (
            lambda: gc.BayesRule({0: Triangle(a=0, b=1)(), 1: stats.norm()}),
            "not one of SciPy's named families",
        ),
    ],
)
def test_what_cannot_be_saved_is_refused_with_the_reason(make, reason, path):
    with pytest.raises(ValueError, match=f"Cannot save.*{reason}"):
        gc.save(make(), path)
    assert not list(path.parent.iterdir())


def test_a_failed_write_leaves_the_old_file_whole(path):
    gc.save(gc.LDA().fit(X, Y), path)
    before = path.read_bytes()

    resource = pytest.importorskip("resource")
    limits, model = resource.getrlimit(resource.RLIMIT_FSIZE), gc.BayesianQDA().fit(X, Y)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            gc.save(model, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_the_link_and_the_permissions(path):
    gc.save(gc.LDA().fit(X, Y), path)
    path.chmod(0o600)
    (link := path.with_name("link.nc")).symlink_to(path)
    gc.save(gc.QDA().fit(X, Y), link)
    assert isinstance(gc.load(path), gc.QDA)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "reason"), [("absent/model.nc", "no folder"), (".", "a folder")])
def test_a_place_that_cannot_be_written(name, reason, tmp_path):
    with pytest.raises(OSError, match=reason):
        gc.save(gc.LDA().fit(X, Y), tmp_path / name)


@pytest.mark.parametrize("share", [0.001, 0.1, 0.5, 0.999])
def test_a_cut_off_file(share, path):
    gc.save(gc.LDA().fit(X, Y), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"model\.nc: it is cut off or damaged"):
        gc.load(path)


def test_one_changed_number(path):
    model = gc.LDA().fit(X, Y)
    gc.save(model, path)
    mean = model.means_[0, 0]
    path.write_bytes(path.read_bytes().replace(mean.tobytes(), (mean + 1).tobytes()))
    with pytest.raises(ValueError, match="damaged"):
        gc.load(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_bytes(b""),
        lambda path: X.to_csv(path),
        lambda path: joblib.dump(gc.LDA().fit(X, Y), path),
        lambda path: X.to_xarray().to_netcdf(path, engine="h5netcdf"),
    ],
)
def test_a_foreign_file(write, path):
    write(path)
    with pytest.raises(ValueError, match=r"model\.nc: .*not a model that genclass saved"):
        gc.load(path)


def test_a_newer_file(path):
    gc.save(gc.LDA().fit(X, Y), path)
    with h5py.File(path, "a") as file:
        file.attrs["genclass_format"] = netcdf.FORMAT_VERSION + 1
    with pytest.raises(ValueError, match=r"model\.nc: a newer release .* Upgrade"):
        gc.load(path)


def test_an_older_file_passes_through_the_migrations(path, monkeypatch):
    gc.save(gc.LDA(ddof=0).fit(X, Y), path)
    rewrite(path, '"ddof"', '"divisor"')

    def rename(document, numbers):
        parameters = document["classifier"]["parameters"]
        parameters["ddof"] = parameters.pop("divisor")
        return document

    monkeypatch.setitem(netcdf.MIGRATIONS, netcdf.FORMAT_VERSION, rename)
    monkeypatch.setattr(netcdf, "FORMAT_VERSION", netcdf.FORMAT_VERSION + 1)
    assert gc.load(path).ddof == 0


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"code":"log(', "\"code\":\"open('ran', 'w') and log(", "Python code"),
        ('"formula":"~ log(', '"formula":"~ np.load(', "Python code"),
        ('"schema"', '"os.system"', "'os.system', which this release of genclass does not know"),
        ('["float64"', '["object"', "array of type object"),
    ],
)
def test_an_edited_file_runs_no_code(old, new, reason, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    gc.save(gc.LDA(formula="~ log(Petal.Width)").fit(X, Y), path)
    rewrite(path, old, new)
    with pytest.raises(ValueError, match=reason):
        gc.load(path)
    assert list(path.parent.iterdir()) == [path]


def test_a_file_that_points_into_another(path):
    gc.save(gc.LDA().fit(X, Y), other := path.with_name("other.nc"))
    with h5py.File(path, "w") as file:
        file.attrs["genclass_format"] = 1
        file["genclass"] = h5py.ExternalLink(other, "genclass")
    with pytest.raises(ValueError, match="refers to other files"):
        gc.load(path)
