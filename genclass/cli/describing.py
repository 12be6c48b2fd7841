"""What a colleague must know about a saved model."""

import textwrap
from typing import Any

import pandas as pd

from genclass.core.arithmetic import first_value
from genclass.core.errors import listed
from genclass.evaluation.refitting import as_call
from genclass.findings.description import prior_in_words
from genclass.findings.explanation import input_names
from genclass.storage.disclosure import rows_given_away


def description(model: Any) -> dict[str, Any]:
    """As JSON's types."""
    inner, slope = getattr(model, "model_", model), None
    if getattr(model, "is_recalibrated_", False):
        inner, slope = first_value(model.members_), 1 / model.temperatures_.item()
    classes = {"rows": getattr(inner, "class_count_", None), "prior": model.class_prior_.round(4)}
    scores = model.path_ if hasattr(model, "path_") else getattr(model, "held_out_", None)
    return {
        "model": as_call(model),
        "recalibrated_slope": slope,
        "features": input_names(model),
        "selected": getattr(model, "selected_", None),
        "levels": {name: list(map(str, levels)) for name, levels in model.levels_.items()},
        "classes": pd.DataFrame(classes, model.classes_.astype(str)).to_dict("index"),
        "class_prior": prior_in_words(model),
        "held_out": None
        if scores is None or scores.empty
        else scores.iloc[-1][["log_loss", "error"]].dropna().to_dict(),
        "gives_away": rows_given_away(model),
    }


def as_lines(facts: dict[str, Any]) -> str:
    held_out = "The file holds no scores."
    if scores := facts["held_out"]:
        held_out = (
            f"{scores['error']:.1%} misclassified, with a log loss of {scores['log_loss']:.3f}."
        )
    lines = {
        "Model": facts["model"],
        "Recalibrated": facts["recalibrated_slope"]
        and f"with slope {facts['recalibrated_slope']:.2f}",
        "Features": listed(facts["features"], 100, str),
        "Selected": listed(facts["selected"] or (), 100, str),
        **{
            f"Levels of {name}": listed(levels, 30, str) for name, levels in facts["levels"].items()
        },
        "Class prior": facts["class_prior"],
        "Held-out training rows": f"{held_out} 'genclass validate' is a stricter test.",
        "What the file gives away": facts["gives_away"],
    }
    texts = (f"{name}: {text}" for name, text in lines.items() if text)
    classes = pd.DataFrame(facts["classes"]).T.to_string(float_format="{:,.6g}".format)
    return "\n".join([*(textwrap.fill(t, 100, subsequent_indent="  ") for t in texts), "", classes])
