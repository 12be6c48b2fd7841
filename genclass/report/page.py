"""Fill in the page's template, and write it."""

import os
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from genclass.comparing.comparison import TWINS, UNLABELLED, Comparison
from genclass.core.checks import check_type
from genclass.core.errors import collected_warnings
from genclass.core.progress import step
from genclass.report import facts, figures
from genclass.storage.atomic import replacing, writable


def write_report(comparison: Comparison, path: str | os.PathLike[str]) -> None:
    """Write a comparison or a validation as one HTML page, which needs no other file.

    It holds the conclusion, the scores, the twins, figures, checks of the assumptions, and the
    data's description, the versions and the seed. An existing file is replaced only once the new
    one is complete.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import genclass as gc
    >>> data = gc.datasets.two_normals()
    >>> comparison = gc.compare(data, models=["lda", "bayesian-lda"], formula="class ~ x")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gc.write_report(comparison, path := pathlib.Path(folder, "report.html"))
    ...     comparison.conclusion in path.read_text("utf-8")
    True
    """
    check_type(comparison, Comparison, "Give the result of compare or validate first")
    writable(path)  # before the figures, which take time
    with collected_warnings(), step("Writing the report"):  # compare has given the warnings
        write_page(
            "page.html",
            path,
            comparison=comparison,
            best=facts.best_in_words(comparison),
            rare=facts.event_in_words(comparison),
            event=facts.event(comparison),
            thresholds=facts.thresholds(comparison),
            scores=facts.scores(comparison),
            twins=comparison.brief().get(TWINS),
            unlabelled=comparison.brief().get(UNLABELLED),
            classes=facts.classes(comparison),
            figures=figures.by_section(comparison),
            diagnoses=facts.diagnoses(comparison),
            data=facts.data(comparison),
            models=facts.models(comparison),
        )


def write_page(template: str, path: str | os.PathLike[str], **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("genclass.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(values, versions=facts.versions())
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
