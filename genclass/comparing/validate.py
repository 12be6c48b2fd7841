"""Score fitted classifiers on new rows, without refitting them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genclass.comparing.comparison import VALIDATION, Comparison
from genclass.comparing.study import Entry, Study
from genclass.comparing.tables import Results
from genclass.core.arithmetic import first_value
from genclass.core.errors import lacking, listed, type_name
from genclass.core.rows import Array, positions_in
from genclass.evaluation.refitting import HeldOut, is_fitted, numbered, verdicts
from genclass.tables.formula_terms import parse
from genclass.tables.labelled import column_of, formula_of, labels_of
from genclass.tables.labels import distinct
from genclass.tables.schema import Table, as_any_table

_MOST_SUBGROUPS = 50


def validate(
    models: Any,
    X: Table,
    y: Any = None,
    *,
    groups: Any = None,
    by: Any = None,
    subgroups: Any = None,
) -> Comparison:
    """How well fitted classifiers, as they are, predict new labelled rows.

    Parameters
    ----------
    models : fitted classifier, or a dict or list of them
        They may be scikit-learn's.
    X, y
        Rows that the models have not seen. y, or a model's formula, may name the column of labels.
    groups, by
        As in `compare`. The limits count groups.
    subgroups : array of shape (n,) or column name, optional
        Each of its values, such as a clinic or a sex, gets scores of its own.

    Examples
    --------
    >>> import genclass as gc
    >>> penguins = gc.datasets.penguins().dropna()
    >>> model = gc.LDA(formula="sex ~ body_mass_g + species").fit(penguins[::3])
    >>> result = gc.validate(model, penguins[1::3])
    >>> result.table[["auc", "auc_lower", "auc_upper", "slope"]].round(2)
            auc  auc_lower  auc_upper  slope
    model
    LDA    0.92       0.87       0.97   0.75
    """
    if not isinstance(models, Mapping):
        is_list = isinstance(models, list | tuple)
        models = dict(numbered(models)) if is_list else {type_name(models): models}
    study, tables, specimens = new_rows(models, X, y, groups, by, subgroups)
    tested = study.verdict_rows(positions_in(study))
    scored = {}
    for name, model in models.items():
        found = verdicts(model, tables[name], study.classes, specimens)
        scored[name] = HeldOut(found[tested], VALIDATION)
    absent = np.delete(study.classes, np.unique(study.codes)).tolist()
    note = f"No row is of class {listed(absent)}, so the scores say nothing of it."
    note += (
        " With one class there is no AUC, slope or intercept." * (np.ptp(study.codes) == 0).item()
    )
    entries = {name: Entry(model, tables[name]) for name, model in models.items()}
    return Comparison.of(
        Results(scored, entries, study, tested),
        failures={},
        pairs={},
        helped={},
        skipped={},
        method=VALIDATION,
        seed=0,
        remarks=[note] * bool(absent),
        fitted=dict(models),
    )


def new_rows(
    models: Mapping[str, Any],
    X: Table,
    y: Any,
    groups: Any = None,
    by: Any = None,
    subgroups: Any = None,
) -> tuple[Study, dict[str, Table], Array | None]:
    """The rows coded by the models' classes; the table for each model; and each row's specimen."""
    if not models or not all(map(is_fitted, models.values())):
        raise ValueError("Give fitted classifiers. To score unfitted ones, use gc.compare.")
    if (n := np.shape(X)[0]) < 2:
        raise ValueError(f"X has {'one row' if n else 'no rows'}. Give more labelled rows.")
    formula = next(filter(None, map(formula_of, models.values())), None)
    roles = [parse(formula).response if formula else None, y, groups, by, subgroups]
    X = as_any_table(X)
    y = column_of(X, y, "y") if isinstance(y, str) else labels_of(X, y, formula)
    specimens = None if by is None else column_of(X, by, "by")
    groups = specimens if groups is None else column_of(X, groups, "groups")
    read = X
    if is_frame := isinstance(X, pd.DataFrame):
        read = X.drop(columns=[name for name in roles if isinstance(name, str)], errors="ignore")
    tables = {name: X if hasattr(m, "feature_names_in_") else read for name, m in models.items()}
    if is_frame and all(hasattr(model, "feature_names_in_") for model in models.values()):
        read = X.filter({name: 0 for model in models.values() for name in model.feature_names_in_})
    study = Study.of(read, y, groups=groups)
    classes = distinct(np.concatenate([model.classes_.astype(object) for model in models.values()]))
    if unknown := lacking(study.classes.tolist(), classes):
        raise ValueError(
            f"The model never saw class {listed(unknown)}: it knows {listed(classes)}. "
            "Correct those labels, or leave their rows out."
        )
    if strangers := [n for n, m in models.items() if set(m.classes_).isdisjoint(study.classes)]:
        raise ValueError(f"{listed(strangers)} knows none of these classes. Validate it apart.")
    study = replace(
        study,
        classes=classes,
        codes=study.codes_among(classes),
        level_order=getattr(first_value(models), "level_order_", None),
        subgroups=None if subgroups is None else _subgroups(X, subgroups),
    )
    return study if specimens is None else study.of_specimens(specimens), tables, specimens


def _subgroups(X: Table, stated: Any) -> Array:
    values = pd.Series(column_of(X, stated, "subgroups", may_be_missing=True), dtype=object)
    if (count := values.nunique()) > _MOST_SUBGROUPS:
        raise ValueError(f"subgroups has {count:,} values. Cut it into a few, as with pd.cut.")
    return values.fillna("(missing)").to_numpy()
