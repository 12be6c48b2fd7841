"""The commands. Each reads a file, makes one call to the library, and shows the result."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import genclass as gc
from genclass.classifiers.base import GenerativeClassifier
from genclass.cli.describing import as_lines, description
from genclass.cli.matching import feature_names
from genclass.cli.predicting import Predictor, class_prior
from genclass.cli.reading import Cells, Source
from genclass.cli.training import Training, read_training, without_empty_rows
from genclass.cli.values import MISSING, Notation
from genclass.cli.writing import write, writer
from genclass.comparing.at_mean import AtMean
from genclass.comparing.candidates import SETS, named, takes_unlabelled
from genclass.comparing.scores import scores
from genclass.core.arithmetic import keyed
from genclass.core.errors import counted, listed
from genclass.core.progress import step
from genclass.diagnosis.overconfidence import excess_errors, own_rows
from genclass.evaluation.refitting import seed_unseeded
from genclass.storage.atomic import writable
from genclass.tables.formula_terms import parse
from genclass.tables.labelled import formula_of
from genclass.tables.schema import is_frame
from genclass.tables.transforms import require_safe_formula

_LARGE_FILE = 25_000  # cells; a full batch has more, so the first one tells
_FEWER_DRAWS = 400
_MULTILEVEL = ("multilevel-da", "bayesian-multilevel-da")


def compare(arguments: Namespace) -> None:
    models = None
    if arguments.models is not None:
        models = [name.strip() for name in arguments.models.split(",")]
        for name in set(models) - set(SETS):
            named(name)  # a misspelt name is refused before a long file is read
    _require_writable(arguments.report, arguments.file)
    if arguments.file:
        data = _training(arguments, arguments.file)
    else:
        arguments.target = arguments.target or "Species"  # a formula has the last word
        with as_file(files(gc.datasets) / "iris.csv") as iris:
            data = _training(arguments, iris)
    data = data.repeated()
    chosen = {name: name for name in models or ["default"]}
    if data.covariates:
        _notify("  The other models take covariates as features, unless a formula leaves them out.")
        chosen |= {
            name: _for_table(name, data) for name in _MULTILEVEL if models is None or name in models
        }
    comparison = gc.compare(
        *data.for_fitting(),
        chosen,
        formula=data.formula,
        cv=arguments.cv,
        groups=data.groups,
        by=data.by,
        unlabelled=_unlabelled(arguments, data),
        n_jobs=arguments.jobs,
        random_state=arguments.seed,
    )
    if comparison.table["elpd"].isna().all():
        reasons = map(": ".join, comparison.failures.items())
        raise ValueError(f"No model could be fitted. {' '.join(reasons)}")
    _show(comparison, arguments, data=data.facts(), seed=arguments.seed)


def fit(arguments: Namespace) -> None:
    uses_unlabelled = arguments.unlabelled == "use"
    name = arguments.model or (
        _MULTILEVEL[1] if arguments.covariates else "bayesian-lda" if uses_unlabelled else "stack"
    )
    model = named(name)
    if arguments.covariates and "covariates" not in model.get_params():
        raise ValueError(f"{name!r} takes no covariates. Give --model {_MULTILEVEL[1]}.")
    if "formula" not in model.get_params(deep=False) or isinstance(model, AtMean):
        raise ValueError(f"{name!r} is only for comparison, and cannot be saved.")
    if uses_unlabelled and not takes_unlabelled(model):
        raise ValueError(
            f"{name!r} cannot learn from rows without a class. Give --unlabelled drop, or a normal "
            "or mixture model such as --model bayesian-lda."
        )
    _require_writable(arguments.output, arguments.file)
    if arguments.formula:
        parse(arguments.formula)
        try:
            require_safe_formula(arguments.formula)
        except ValueError as error:
            raise ValueError(f"The model could not be saved: {error}.") from None
    data = _training(arguments, arguments.file)
    seed_unseeded(model := _for_table(name, data), arguments.seed)
    if arguments.class_prior:
        if "class_prior" not in model.get_params():
            raise ValueError(f"{name!r} has equal class shares, and takes no --class-prior.")
        model.set_params(class_prior=class_prior(arguments.class_prior, data.y.unique().tolist()))
    options = {"sample_weight": data.weights, "groups": data.groups}
    if uses_unlabelled:
        options["unlabelled"] = _unlabelled(arguments, data)
    with step(f"Fitting {name}"):
        model.fit(*data.for_fitting(), **options)
        if hasattr(model, "adapt"):  # so that predict finds the known groups
            model.group_column_ = arguments.groups
        overconfident = None
        if isinstance(model, GenerativeClassifier) and data.weights is None:
            log_proba, codes, are_left_out = own_rows(model, *data.for_fitting())
            overconfident = excess_errors(log_proba, codes)[2]
            if are_left_out and data.groups is None:  # for describe
                found = scores(log_proba, codes)
                model.held_out_ = pd.DataFrame([found], columns=["log_loss", "error"])
        gc.save(model, arguments.output)
    if arguments.json:
        _print_json(
            data=data.facts(),
            seed=arguments.seed,
            model=name,
            output=str(arguments.output),
            class_prior=keyed(map(str, model.classes_), model.class_prior_),
        )
    elif is_frame(summary := model.summary()):
        print(summary.drop(columns="power", errors="ignore").round(3).to_string())
        if isinstance(model, gc.Stack) and model.held_out_ is not None:
            own = model.held_out_.loc["stack"]
            print(
                f"\nOn held-out rows, the stack misclassifies about {own['error']:.1%}, with a "
                f"log loss of {own['log_loss']:.3f}.\nThose rows also chose its weights, so "
                "'genclass compare' gives a stricter score."
            )
        elif isinstance(model, gc.Stepwise):
            print("\nThe search chose by these scores, so 'genclass compare' gives a stricter one.")
    else:
        print(summary)
    if overconfident:
        _notify(f"Warning: {overconfident.replace('Stack', '--model stack')}")
    _notify(f"Wrote {arguments.output}.")


def predict(arguments: Namespace) -> None:
    _require_writable(arguments.output, arguments.file, arguments.model)
    format = writer(arguments.output, arguments.json)
    _require_writable(arguments.report, arguments.file, arguments.model)
    if arguments.report and arguments.report == arguments.output:
        raise ValueError("--report and --output name the same file. Give each its own.")
    predictor = _predictor(arguments)
    model, source = predictor.model, predictor.source
    predictor.prior = class_prior(arguments.class_prior, model.labels)
    predictor.prob = arguments.prob if model.has_intervals and not arguments.no_intervals else None
    predictor.report, predictor.unknown = arguments.report, arguments.unknown

    def tables() -> Iterator[Cells]:
        for cells in [source.whole()] if arguments.by or arguments.report else source.batches():
            if predictor.prob and not predictor.n_rows:
                _choose_draws(model, arguments.draws, len(cells) * len(cells.columns))
            yield predictor(cells)
            running.label = f"Classifying {source.path.name}: {predictor.n_rows:,} rows done"

    with step(f"Classifying {source.path.name}") as running:
        write(tables(), arguments.output, format)
    _notify_read(predictor.n_rows, source, predictor.notation, predictor.notice())
    for path in filter(None, [arguments.output, arguments.report]):
        _notify(f"Wrote {path}.")


def validate(arguments: Namespace) -> None:
    _require_writable(arguments.report, arguments.file, arguments.model)
    reader = _predictor(arguments)
    model, cells, notation = reader.model, without_empty_rows(reader.source), reader.notation
    formula = formula_of(model)
    if not (target := arguments.target or (formula and parse(formula).response)):
        raise ValueError("Name the column of true classes with --target.")
    if not reader.features:  # so that the others are taken in order
        others = target, arguments.groups, arguments.by, arguments.subgroups
        reader.ignore = [*reader.ignore, *filter(None, others)]
    X = reader.table(cells).set_axis(cells.rows)
    if (known := reader.groups(cells)) is not None:
        X[model.group_column_] = known
    y = notation.categories(cells, reader.column(cells, target), model.labels)
    if y.isna().any():
        raise ValueError(
            f"There is no class in row {listed(cells.rows[y.isna()])}. Validate on labelled rows."
        )
    roles: Any = {role: reader.names(cells, vars(arguments)[role]) for role in ("groups", "by")}
    if arguments.subgroups:
        roles["subgroups"] = notation.categories(
            cells, reader.column(cells, arguments.subgroups)
        ).array
    reader.copied = []
    _notify_read(len(cells), reader.source, notation, reader.notice())
    _show(gc.validate({arguments.model.name: model}, X, y.tolist(), **roles), arguments)


def describe(arguments: Namespace) -> None:
    facts = description(gc.load(arguments.model))
    if arguments.json:
        _print_json(**facts)
    else:
        print(as_lines(facts))


def _predictor(arguments: Namespace) -> Predictor:
    model = gc.load(arguments.model)
    source, notation = _reading(arguments, arguments.file)
    source.expected = feature_names(model)
    return Predictor(model, source, notation, arguments.ignore, arguments.by)


def _show(comparison: "gc.Comparison", arguments: Namespace, **facts: Any) -> None:
    if arguments.json:
        _print_json(
            **facts,
            guessing=comparison.guessing,
            table=_records(comparison.table),
            method=comparison.method,
            pairs=_records(comparison.pairs),
            unlabelled=_records(comparison.unlabelled),
            subgroups=_records(comparison.subgroups),
            recall=comparison.recall.rename(columns=str).to_dict("index"),
            failures=comparison.failures,
            skipped=comparison.skipped,
            conclusion=comparison.conclusion,
            notes=comparison.notes,
        )
    else:
        print(comparison)
    if arguments.report:
        gc.write_report(comparison, arguments.report)
        _notify(f"Wrote {arguments.report}.")


def _for_table(name: str, data: Training) -> Any:
    model = named(name)
    if data.formula or data.categorical:  # which a formula dummy-codes, if the model needs that
        model.set_params(formula=data.formula or "~ .")
    return model.set_params(covariates=list(data.covariates)) if data.covariates else model


def _choose_draws(model: Any, draws: int | None, n_cells: int) -> None:
    """The intervals' cost grows with their draws. The probabilities do not depend on them."""
    model = model.model_ if isinstance(model, gc.Stepwise) else model
    if draws is None and n_cells > _LARGE_FILE and model.n_draws > _FEWER_DRAWS:
        draws = _FEWER_DRAWS
        _notify(
            f"The file is large, so each interval rests on {draws} draws. --draws sets their "
            "number, and --no-intervals is much faster."
        )
    if draws is not None:
        model.set_params(chains=1, draws=draws)


def _training(arguments: Namespace, path: Path) -> Training:
    if not (arguments.target or arguments.formula):
        raise ValueError("Name the column of classes with --target, or give a --formula.")
    source, notation = _reading(arguments, path)
    with step(f"Reading {source.path.name}"):
        data = read_training(source, notation, arguments)
    _notify_read(len(data.y) + len(data.unlabelled), source, notation, data.notice())
    if len(data.unlabelled):
        fate = "used too" if arguments.unlabelled == "use" else "left out"
        _notify(f"  Rows without a class, {fate}: {len(data.unlabelled):,}")
    return data


def _unlabelled(arguments: Namespace, data: Training) -> pd.DataFrame | None:
    is_used = arguments.unlabelled == "use" and len(data.unlabelled)
    return data.with_unread(data.unlabelled) if is_used else None


def _reading(arguments: Namespace, path: Path) -> tuple[Source, Notation]:
    decimal = arguments.decimal or {",": ".", ".": ","}.get(arguments.thousands)
    if decimal and decimal == arguments.thousands:
        raise ValueError("--decimal and --thousands must be different marks.")
    source = Source(
        path.expanduser(),
        arguments.sep,
        arguments.encoding,
        arguments.skip_rows,
        arguments.sheet,
        decimal,
        arguments.quote,
        arguments.header,
        arguments.units_row,
        arguments.transpose,
    )
    has_nulls = source.is_typed or source.is_arff
    missing = arguments.na or (() if has_nulls else MISSING)
    return source, Notation(decimal, arguments.thousands, missing, arguments.case, has_nulls)


def _notify_read(n_rows: int, source: Source, notation: Notation, details: str) -> None:
    _notify(
        f"Read {counted(n_rows, 'row')} from {source.path.name}"
        + ", with decimal commas" * (notation.decimal == ",")
        + f", and skipped {source.blank_rows:,} blank" * (source.blank_rows > 0)
        + f".\n{details}"
    )


def _require_writable(output: Path | None, *inputs: Path | None) -> None:
    """Before the work, which may be long."""
    if output is not None and (target := writable(output)).exists():
        for path in inputs:
            if path is not None and path.expanduser().samefile(target):
                raise ValueError(f"Writing {output} would destroy the input. Name another file.")


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """JSON has no NaN or infinity, so those become null."""
    frame = frame.reset_index()
    is_value = frame.notna() & ~frame.isin([np.inf, -np.inf])
    return frame.astype(object).where(is_value, None).to_dict("records")


def _print_json(**parts: Any) -> None:
    document = {"version": gc.__version__} | parts
    print(json.dumps(document, indent=2, allow_nan=False, default=lambda value: value.tolist()))


def _notify(text: str) -> None:
    sys.stdout.flush()  # so that a log of both streams keeps their order
    print(text, file=sys.stderr)
