"""The manual's lists agree with the package."""

import re
from pathlib import Path

import pytest

import genclass as gc
from genclass.classifiers.catalogue import classifiers

DOCS = Path(__file__).parents[1] / "docs"
INTERNAL = {"level_order_", "weighting_"} | {
    *("fit_", "columns_", "densities_", "design_", "schema_", "column_kinds_"),
    *("blend_", "names_columns_", "order_", "path_scores_", "had_rare_levels_"),
    *("of_means_", "covariates_", "group_column_", "box_m_", "is_recalibrated_"),
}
FORMS = [
    pytest.param(form, marks=[pytest.mark.slow] * (form is gc.BayesianKernelNB))
    for form in (*classifiers().values(), gc.Stack, gc.Stepwise)
]


def quoted(text):
    return set(re.findall(r"`(\w+)`", text))


def listed_attributes(form):
    """What the page promises: its opening sentence, and the table's rows for this classifier."""
    section = (DOCS / "attributes.md").read_text().split("\n## ")[1]
    opening, table = section.split("\n\n")[1:3]
    names = {name for name in quoted(opening) if name.endswith("_")}
    family = form.__name__.removeprefix("Bayesian")
    for row in table.splitlines()[2:]:
        who, either, plug_in, bayesian = row.split("|")[1:-1]
        if family in quoted(who) or ("single" in who and form in classifiers().values()):
            names |= quoted(either + (plug_in if family == form.__name__ else bayesian))
    return names


def documented_attributes(form):
    section = re.search(r"Attributes\n\s*-+\n(.*?)(\n\n|\Z)", form.__doc__ or "", re.DOTALL)
    return set(re.findall(r"\b[a-z]\w*_\b", section[1])) if section else set()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("form", FORMS)
def test_the_fitted_attributes_are_those_that_are_documented(form):
    model = form(formula="Species ~ Petal.Width + Petal.Length")
    settings = {"draws": 20, "chains": 2, "n_subclasses": 2, "random_state": 0}
    model.set_params(**{name: settings[name] for name in settings.keys() & model.get_params()})
    model.fit(gc.datasets.iris())
    found = {n for n in dir(model) if re.fullmatch(r"[a-z]\w*_", n) and hasattr(model, n)}
    assert found - INTERNAL - {"convergence_"} == listed_attributes(form)
    if form is gc.MultilevelDA:  # whose own attributes need groups
        found |= set(dir(model.fit(gc.datasets.iris(), groups=[0, 1, 2] * 50)))
    assert documented_attributes(form) - {"convergence_"} <= found


def test_the_api_page_has_every_public_name():
    shown = re.findall(r"^::: genclass\.(\w+)$", (DOCS / "api.md").read_text(), re.MULTILINE)
    assert sorted(shown) == sorted(gc.__all__)


def test_the_first_page_links_every_other():
    linked = set(re.findall(r"\(([\w-]+\.md)", (DOCS / "index.md").read_text()))
    assert linked | {"index.md"} == {page.name for page in DOCS.glob("*.md")}
