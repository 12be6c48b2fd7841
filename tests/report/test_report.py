"""The report, read back by an HTML parser."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot as plt
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import genclass as gc
from genclass.report import facts, figures
from tests.examples import load

IRIS = gc.datasets.iris()
X, y = IRIS.drop(columns="Species"), IRIS["Species"]
LABELS = {"setosa": "<b>a&b</b>", "versicolor": "$x_1", "virginica": "$a$"}


class Page(HTMLParser):
    def __init__(self, comparison, folder):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        gc.write_report(comparison, folder / "report.html")
        self.feed((folder / "report.html").read_text("utf-8"))
        images = [link.partition(",")[2] for link in self.links if link.startswith("data:image")]
        self.figures = [ElementTree.fromstring(base64.b64decode(image)) for image in images]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def comparison():
    models = {"_hidden": gc.LDA(), "<i>": gc.BayesianLDA(), "broken": gc.LDA(shrinkage="<u>")}
    return gc.compare(X.rename(columns={"Petal.Width": "<script>\0"}), y.map(LABELS), models)


@pytest.fixture(scope="module")
def page(comparison, tmp_path_factory):
    page = Page(comparison, tmp_path_factory.mktemp("report"))
    assert plt.get_fignums() == []
    return page


@pytest.mark.slow
def test_it_holds_the_results_and_what_repeats_them(comparison, page):
    wrong = (gc.loo_proba(gc.LDA(), X, y).argmax(axis=1) != y.factorize()[0]).sum()
    for text in (
        comparison.conclusion,
        f"_hidden misclassified {wrong} of 150",
        "−8.1 ± 3.3",
        comparison.failures["broken"],
        "failed equal covariances",
        f"random_state={comparison.seed}",
        f"numpy\xa0{np.__version__}",
        "4.3 to 7.9",
    ):
        assert text in page.text
    assert len(page.figures) == 8


def test_names_are_text_in_the_page_and_in_its_figures(page):
    assert not page.tags & {"b", "i", "u", "script"}
    drawn = {text for figure in page.figures for text in figure.itertext()}
    for label in (*LABELS.values(), "_hidden", "<i>"):
        assert label in page.text
        assert label in drawn


def test_it_refers_to_nothing_outside_itself(page):
    inner = [
        value
        for figure in page.figures
        for element in figure.iter()
        for name, value in element.attrib.items()
        if name.endswith("href")
    ]
    assert all(link.startswith(("data:", "#")) for link in page.links + inner)
    assert not re.search(r"url\(|@import", page.text)


@pytest.mark.slow
def test_text_columns_missing_values_and_groups(tmp_path):
    penguins = gc.datasets.penguins()
    comparison = gc.compare(
        penguins,
        models=["mixed-nb"],
        formula="species ~ island + sex + body_mass_g",
        cv=3,
        groups=np.arange(344) % 12,
    )
    page = Page(comparison, tmp_path)
    assert "of which 11 have missing values" in page.text
    assert "3 categories" in page.text
    assert any("Torgersen" in figure.itertext() for figure in page.figures)


@pytest.mark.slow
def test_a_wide_table_of_noise(tmp_path):
    noise, labels = np.random.default_rng(0).normal(size=(30, 600)), np.arange(30) % 2
    page = Page(gc.compare(noise, labels, ["lda", "gaussian-nb"]), tmp_path)
    assert "and 560 more" in page.text
    assert "more than chance usually gives" in page.text
    assert "Not drawn" not in page.text


@pytest.mark.parametrize(("model", "count"), [(gc.QDA(), 0), (GaussianNB(), 2)], ids=repr)
def test_no_model_or_no_generative_one(model, count, tmp_path):
    comparison = gc.compare(X[::17], y[::17], [model])
    page = Page(comparison, tmp_path)
    assert comparison.conclusion in page.text
    assert len(page.figures) == count


@pytest.mark.slow
def test_a_model_that_fits_its_split_but_not_the_whole_table(tmp_path):
    faulty, rows = X.copy(), np.arange(149)
    faulty.iloc[-1, 0] = np.inf
    page = Page(gc.compare(faulty, y, ["lda"], cv=(rows[::2], rows[1::2])), tmp_path)
    assert re.search("Not drawn.*infinity", page.text)
    assert re.search("Not checked.*infinity", page.text)
    assert len(page.figures) == 2


def test_the_fingerprint_follows_the_data():
    def fingerprint(X, y):
        return facts.data(gc.compare(X, y, ["lda"]))["fingerprint"]

    assert fingerprint(X, y) == fingerprint(X.to_numpy(), y.to_numpy())
    assert fingerprint(X, y) != fingerprint(X.replace(7.9, 7.8), y)
    assert fingerprint(X, y) != fingerprint(X, y.to_numpy()[::-1])


def test_an_interrupt_or_a_bad_call_leaves_the_old_page(comparison, tmp_path, monkeypatch):
    def interrupt(draw):
        raise KeyboardInterrupt

    (path := tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(figures, "svg", interrupt)
    with pytest.raises(KeyboardInterrupt):
        gc.write_report(comparison, path)
    with pytest.raises(FileNotFoundError, match="no folder"):
        gc.write_report(comparison, tmp_path / "absent" / "report.html")
    with pytest.raises(TypeError, match="result of compare"):
        gc.write_report(comparison.table, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.slow
def test_a_rare_event_comes_first(tmp_path):
    features, labels = load("pbc_visits")
    comparison = gc.compare(features, labels, ["logistic"], groups="patient", cv=3, random_state=0)
    page, usual = Page(comparison, tmp_path), gc.operating_points(comparison).loc[0.5]
    lead = f"finds {usual['found']:.0f} of them and misses {usual['missed']:.0f}"
    places = [page.text.index(text) for text in (lead, "misclassified", "Finding died", "Scores")]
    assert places == sorted(places)
    assert f"{usual['sensitivity_lower']:.2f} to {usual['sensitivity_upper']:.2f}" in page.text
    drawn = ["".join(figure.itertext()) for figure in page.figures]
    assert "AUC" in drawn[0]
    assert "probability given to died" in drawn[1]


@pytest.mark.slow
def test_many_classes_get_a_list_in_place_of_crowded_figures(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(300) % 60
    features = rng.normal(size=(300, 4)) + 2 * rng.normal(size=(60, 4))[labels]
    page = Page(gc.compare(features, labels, {"lda": gc.LDA(), "svc": SVC()}), tmp_path)
    assert "the worst 30 of 60 classes" in page.text
    assert "nan" not in page.text.split()
    assert len(page.figures) == 1
