"""The shape of the package: no import circle, and no deep inheritance."""

from graphlib import TopologicalSorter

import grimp
import pytest

import genclass as gc

PUBLIC_CLASSES = [value for name in gc.__all__ if isinstance(value := getattr(gc, name), type)]


def test_no_file_is_in_an_import_circle():
    """Imports inside functions, and those only for annotations, count too."""
    graph = grimp.build_graph("genclass", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises, and names the circle
    assert order.index("genclass.families.normal.model") < order.index(
        "genclass.families.normal.estimators"
    )


@pytest.mark.parametrize("cls", PUBLIC_CLASSES, ids=lambda cls: cls.__name__)
def test_a_public_class_has_few_ancestors(cls):
    assert sum(base.__module__.startswith("genclass") for base in cls.__mro__) <= 5
