"""Score many classifiers on the same held-out rows."""

from collections.abc import Mapping
from typing import Any

from genclass.classifiers.classifier import Seed
from genclass.comparing import remarks
from genclass.comparing.at_mean import AtMean
from genclass.comparing.candidates import Candidates, Models, candidates, takes_unlabelled
from genclass.comparing.comparison import Comparison
from genclass.comparing.plan import Outcome, Plan
from genclass.comparing.study import Entry, Study
from genclass.comparing.tables import Pairs, Results, twins
from genclass.core.arithmetic import first_value, keyed
from genclass.core.errors import NotEstimableError, lacking
from genclass.core.seeds import seed_of
from genclass.evaluation.parallel import in_parallel
from genclass.evaluation.refitting import HeldOut
from genclass.imported.estimator import ImportedPosterior
from genclass.tables.schema import Table, as_table

# Of the default families, those that are also tried with the unlabelled rows.
_SEMI_SUPERVISED = ("lda", "qda", "diagonal-lda", "mixture-da")


def compare(
    X: Table,
    y: Any = None,
    models: Models = None,
    *,
    formula: str | None = None,
    cv: Any = None,
    groups: Any = None,
    by: Any = None,
    unlabelled: Table = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Comparison:
    """Rank classifiers by how well they predict the labels of rows that they have not seen.

    Parameters
    ----------
    X, y
        The features and labels, as in `fit`.
    models : dict or list, optional
        ``{name: classifier}``, any scikit-learn classifier too, or a list of names such as
        ``["default", "stepwise", "bayesian-lda-nuts"]``. By default, the classifiers that suit the
        table, in both forms, with logistic regression and `Stack`; "all" is every one that needs
        no NUTS.
    formula : str, optional
        Such as ``"Species ~ ."``, for every model without one of its own.
    cv : int, splitter or (train, test), optional
        Cross-validate in place of leave-one-out: stratified folds, a scikit-learn splitter, or one
        split of the rows' positions.
    groups : array of shape (n,) or column name, optional
        Rows of one group are held out together, and count as one in the standard errors. So are
        copies of a row, without being asked.
    by : array of shape (n,) or column name, optional
        Rows of one specimen, which gets one verdict and one score. Without `groups`, these are the
        groups too.
    unlabelled : array or frame, optional
        Rows without labels. Each model that can learn from them is scored with and without them,
        and `Comparison.unlabelled` says whether they helped.
    n_jobs : int, optional
        Processes, as in scikit-learn.
    random_state : int, optional
        Seeds the folds, and every model without a seed of its own.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> comparison = gc.compare(iris, models=["lda", "gaussian-nb"], formula="Species ~ .")
    >>> comparison.table["elpd"].round(1).to_dict()
    {'lda': -8.1, 'gaussian-nb': -19.6}
    """
    seed = seed_of(random_state)
    study = Study.for_models(X, y, formula, models, groups, by)
    chosen = candidates(models, study)
    notes = remarks.on_discarded_fits(chosen.models)
    if any(isinstance(model, ImportedPosterior) for model in chosen.models.values()):
        if cv is not None or by is not None:
            raise ValueError(
                "A model from from_datatree cannot be refitted to folds. Leave cv out, and by."
            )
    elif cv is None or isinstance(cv, int):  # a split that the caller made counts on every position
        study, lone = remarks.without_lone_classes(study)
        notes += lone
    # Such models have no shortcut for leave-one-out, and must be scored as their twins are.
    is_at_mean = any(isinstance(model, AtMean) for model in chosen.models.values())
    plan = Plan.of(study, cv, seed, needs_folds=unlabelled is not None or is_at_mean)
    entries = study.entries(chosen, seed)
    helped = {} if unlabelled is None else _add_unlabelled(entries, chosen, as_table(unlabelled))
    optional = chosen.optional | {helped[name][1] for name in chosen.optional & set(helped)}
    notes += remarks.on_groups(study) + remarks.on_missingness(study)
    notes += remarks.on_unmeasured(study, study.narrowed(chosen))
    outcomes = _outcomes(plan, entries, optional, n_jobs)

    scored = {name: o for name, o in outcomes.items() if isinstance(o, HeldOut)}
    errors = {name: o for name, o in outcomes.items() if isinstance(o, Exception)}
    if not scored and not any(isinstance(error, NotEstimableError) for error in errors.values()):
        raise first_value(errors)  # the fault is then in the input, not in a model
    failures = {name: str(error) for name, error in errors.items()}
    return Comparison.of(
        Results(scored, entries, study, plan.tested),
        failures,
        twins(entries),
        helped,
        skipped=chosen.skipped,
        method=plan.method,
        seed=seed,
        remarks=notes,
        # The other fits were only good enough for a score, and are quick to make again.
        fitted={
            name: result.model for name, result in scored.items() if result.pareto_k is not None
        },
    )


def _add_unlabelled(entries: dict[str, Entry], chosen: Candidates, unlabelled: Table) -> Pairs:
    """Enter each model that takes unlabelled rows a second time, and return the pairs' names."""
    pairs = {}
    for name, entry in list(entries.items()):
        is_wanted = (
            name not in chosen.optional or name.removeprefix("bayesian-") in _SEMI_SUPERVISED
        )
        if is_wanted and takes_unlabelled(entry.model):
            entries[both := f"{name} + unlabelled"] = entry._replace(unlabelled=unlabelled)
            pairs[name] = name, both
    if not pairs:
        raise ValueError(
            "None of these models learns from unlabelled rows. Include a normal or a mixture "
            "model, such as 'bayesian-lda'."
        )
    return pairs


def _outcomes(
    plan: Plan, entries: Mapping[str, Entry], optional: set[str], n_jobs: int | None
) -> dict[str, Outcome]:
    def run(plan: Plan, names: list[str]) -> dict[str, Outcome]:
        tasks = [(name, entries[name], name in optional) for name in names]
        return keyed(names, in_parallel(plan.outcome, tasks, n_jobs, "Comparing"))

    def is_folded(outcome: Outcome) -> bool:
        return isinstance(outcome, HeldOut) and outcome.method == plan.folds.method

    # Folds train on fewer rows than leave-one-out does, so twins follow each other into them.
    plug_ins = {bayesian: plug_in for plug_in, bayesian in twins(entries).values()}
    outcomes = run(plan, lacking(entries, plug_ins))
    folded = [name for name, plug_in in plug_ins.items() if is_folded(outcomes[plug_in])]
    outcomes |= run(plan.in_folds, folded) | run(plan, lacking(plug_ins, folded))
    led = [p for b, p in plug_ins.items() if is_folded(outcomes[b]) and not is_folded(outcomes[p])]
    outcomes |= run(plan.in_folds, led)
    return {name: outcomes[name] for name in entries}
