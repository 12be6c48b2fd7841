"""Rewrite the document of a format 1 file as one of format 2. It knows no class, and never changes.

Format 1 named each record by its class, and kept the parts of a fit as the classifier's attributes.
"""

from math import prod
from typing import Any

_TAGS = {
    "Schema": "schema",
    "Design": "design",
    "Transform": "transform",
    "Columns": "columns",
    "Convergence": "run",
    "Blend": "blend",
    "Structure": "structure",
    "Moments": "moments",
    "TalliedMoments": "moments.tallied",
    "Tally": "tally",
    "Diagonal": "matrix.diagonal",
    "Dense": "matrix.dense",
    "LowRank": "matrix.low_rank",
    "Normal": "density.normal",
    "Student": "density.student",
    "IndependentStudent": "density.students",
    "Categorical": "density.categorical",
    "Poisson": "density.poisson",
    "NegativeBinomial": "density.negative_binomial",
    "KernelDensities": "density.kernels",
    "LogSplines": "density.log_splines",
    "Product": "density.product",
    "Known": "density.known",
    "Law": "density.known.factor",
    "ConjugatePrior": "prior.conjugate",
    "ReferencePrior": "prior.reference",
    "LKJPrior": "prior.lkj",
    "NormalInverseWishart": "normal_inverse_wishart",
    "LKJ": "lkj",
    "Hierarchy": "hierarchy",
    "Dirichlet": "dirichlet",
    "Gamma": "gamma",
    "SplinePrior": "splines",
    "ProductPosterior": "product",
    "WeightedProductPosterior": "product",
    "EllipticalDraws": "draws.elliptical",
    "CategoricalDraws": "draws.categorical",
    "PoissonDraws": "draws.poisson",
    "SplineDraws": "draws.splines",
}
_FIT = {
    "densities_": "densities",
    "columns_": "columns",
    "moments_": "moments",
    "prior_": "prior",
    "law_": "distribution",
    "laws_": "distribution",
    "posterior_": "posterior",
    "convergence_": "run",
}


def upgraded(node: Any, numbers: dict[str, Any]) -> Any:
    if isinstance(node, list):
        return [upgraded(item, numbers) for item in node]
    if not isinstance(node, dict):
        return node
    ((name, contents),) = node.items()
    if name == "scalar" or not isinstance(contents, dict):
        return {name: upgraded(contents, numbers)}
    parts = {key: upgraded(part, numbers) for key, part in contents.items()}
    if name == "Known":
        parts["factors"] = parts.pop("laws")
    if name in _TAGS or not parts.keys() & {"class_prior", "formula", "classes_"}:
        return {_TAGS.get(name, name): parts}
    return {"classifier": _classifier(name, parts, numbers)}


def _classifier(name: str, parts: dict[str, Any], numbers: dict[str, Any]) -> dict[str, Any]:
    fitted = {k: parts.pop(k) for k in list(parts) if k.endswith("_") or k.startswith("_")}
    fit = {new: fitted.pop(old) for old, new in _FIT.items() if old in fitted}
    fitted.pop("inference_", None)
    if "kinds_" in fitted:
        fitted["column_kinds_"] = {"tuple": [kind for _, kind in fitted.pop("kinds_")["dict"]]}
    chosen = {key: fitted.pop(f"{key}_") for key in ("pooling", "shrinkage") if f"{key}_" in fitted}
    means = fitted.pop("class_means_", None)
    if "densities" in fit:
        if means:
            normal = fit["densities"]["density.normal"] | {"means": means}
            fit["unreduced"] = {"density.normal": normal}
        if name == "BayesianRDA":
            chosen = _shares(fit["posterior"], _array(fitted["class_count_"], numbers), numbers)
        fitted["fit_"] = {"fit": fit | {"chosen": {"dict": list(map(list, chosen.items()))}}}
    elif "waiting_for_" in fitted:
        fitted["waiting_"] = {"tuple": [fit["moments"], fitted.pop("waiting_for_")]}
    if name == "Stack" and "members_" in fitted:
        first = fitted["members_"]["dict"][0][1]["classifier"]["fitted"]
        fitted |= {"seed_": 0, "class_count_": first.get("class_count_")}
    return {"name": name, "parameters": parts, "fitted": fitted}


def _shares(posterior: Any, count: Any, numbers: dict[str, Any]) -> dict[str, float]:
    others = dict(posterior["draws.elliptical"]["others"]["dict"])
    s, t = (_array(others[n]["tuple"][1], numbers) for n in ("class_strength", "shared_strength"))
    return {
        "pooling": float((s / (s + count.mean())).mean()),
        "shrinkage": float((t / (t + count.sum())).mean()),
    }


def _array(node: Any, numbers: dict[str, Any]) -> Any:
    dtype, shape, _, start = node["array"]
    return numbers[dtype][start : start + prod(shape)]
