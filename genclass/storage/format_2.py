"""Rewrite the document of a format 2 file as one of format 3. It knows no class, and never changes.

Format 2 left out some constants that predictions need, and had a tag for the draws of a mixture.
"""

from typing import Any

_CONSTANTS: dict[str, dict[str, float]] = {
    "blend": {"floor": -14.0, "sharpness_sd": 0.5, "shift_sd": 0.2, "tail_of_draws": 3.0},
    "density.log_splines": {"tail": 4},
    "density.tilted": {"far": 8.0},
    "density.tilted.factors": {"n_completions": 8},
    "draws.splines": {"knee": 6, "tail": 4},
    "scorer.radial": {"rate": 2.0},
}


def upgraded(node: Any, numbers: dict[str, Any]) -> Any:
    if isinstance(node, list):
        return [upgraded(item, numbers) for item in node]
    if not isinstance(node, dict):
        return node
    parts = {key: upgraded(part, numbers) for key, part in node.items()}
    for tag in parts.keys() & _CONSTANTS:
        parts[tag] |= _CONSTANTS[tag]
    return {"draws.elliptical": parts["draws.mixture"]} if "draws.mixture" in parts else parts
