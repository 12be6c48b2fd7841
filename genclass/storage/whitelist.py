"""The classes of genclass that a saved model may hold, by their short names."""

import sys
from collections import defaultdict
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules

from genclass import core
from genclass.classifiers import catalogue, formulas


def estimators() -> dict[str, type]:
    """The catalogue's classifiers, and the two that stand outside it."""
    others = [
        getattr(import_module(module), name)
        for module, name in (
            ("genclass.classifiers.bayes_rule", "BayesRule"),
            ("genclass.evaluation.stack", "Stack"),
        )
        if find_spec(module)
    ]
    return {cls.__name__: cls for cls in (*catalogue.classifiers().values(), *others)}


def records() -> dict[str, type]:
    """The frozen dataclasses of the core, and those that the classifiers' modules use."""
    modules = {formulas.__name__, *_core_modules()}
    modules |= {base.__module__ for cls in estimators().values() for base in cls.__mro__}
    found = defaultdict(set)
    for module in modules:
        for cls in _records_in(module):
            found[cls.__name__].add(cls)
    # A name that two classes share would be read as either, so neither can be saved.
    return {name: classes.pop() for name, classes in found.items() if len(classes) == 1}


@cache
def _core_modules() -> list[str]:
    names = [module.name for module in iter_modules(core.__path__, "genclass.core.")]
    return [import_module(name).__name__ for name in names]


@cache
def _records_in(module: str) -> list[type]:
    if module.partition(".")[0] in ("sklearn", *sys.stdlib_module_names):
        return []
    return [
        value
        for value in vars(sys.modules[module]).values()
        if isinstance(value, type)
        and is_dataclass(value)
        and value.__dataclass_params__.frozen  # type: ignore[attr-defined]
        and (value.__module__ == module or value.__module__.startswith("genclass."))
    ]
