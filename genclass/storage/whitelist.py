"""The classes of genclass that a saved model may hold.

A file knows a class by its short name alone, so a class may move to another module.
"""

import sys
from collections import defaultdict
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module
from pkgutil import walk_packages

from genclass import classifiers, core, tables
from genclass.classifiers import catalogue
from genclass.classifiers.bayes_rule import BayesRule
from genclass.ensembles.stack import Stack


def estimators() -> dict[str, type]:
    """The catalogue's classifiers, and the two that stand outside it."""
    return {cls.__name__: cls for cls in (*catalogue.classifiers().values(), BayesRule, Stack)}


def records() -> dict[str, type]:
    """The frozen dataclasses of the core, of the classifiers, and of a classifier's own module."""
    modules = {*_package_modules(), *(cls.__module__ for cls in estimators().values())}
    found = defaultdict(list)
    for module in sorted(modules):
        for cls in _records_in(module):
            found[cls.__name__].append(cls)
    # A name that two classes share would be read as either, so neither can be saved.
    return {name: classes[0] for name, classes in found.items() if len(classes) == 1}


@cache
def _package_modules() -> list[str]:
    return [
        import_module(module.name).__name__
        for package in (core, classifiers, tables)
        for module in walk_packages(package.__path__, f"{package.__name__}.")
        if not module.name.endswith(".dask_blocks")  # Dask is optional
    ]


@cache
def _records_in(module: str) -> list[type]:
    return [
        value
        for value in vars(sys.modules[module]).values()
        if isinstance(value, type)
        and value.__module__ == module
        and is_dataclass(value)
        and value.__dataclass_params__.frozen  # type: ignore[attr-defined]
    ]
