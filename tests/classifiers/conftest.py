"""These tests run on every classifier. `make quick` leaves out those that fit slowly."""

import pytest

from tests.examples import fits_slowly


def pytest_itemcollected(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    # That check pickles a fit to missing cells, which runs a sampler for each fold.
    if any(map(fits_slowly, parameters)) or "check_estimators_pickle" in item.name:
        item.add_marker(pytest.mark.slow)
