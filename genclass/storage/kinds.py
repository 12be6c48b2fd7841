"""The types from other libraries that a saved model may hold: labels, containers, distributions.

Each is taken apart into simpler values, and rebuilt from them by a function that is fixed here.
"""

import datetime as dt
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy import stats

from genclass.core.errors import type_name


class Kind(NamedTuple):
    """``build(*parts(value))`` equals the value."""

    types: tuple[type, ...]
    parts: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]


@cache
def kinds() -> dict[str, Kind]:
    """By the name that stands in the file."""
    return _containers() | _labels() | _generators() | _distributions()


def _containers() -> dict[str, Kind]:
    indexes = (pd.Index, pd.RangeIndex, pd.CategoricalIndex, pd.DatetimeIndex, pd.IntervalIndex)
    return {
        "tuple": Kind((tuple,), list, lambda *items: items),
        "set": Kind((set,), list, lambda *items: set(items)),
        "frozenset": Kind((frozenset,), list, lambda *items: frozenset(items)),
        "range": Kind((range,), lambda r: (r.start, r.stop, r.step), range),
        "dict": Kind((dict,), lambda d: map(list, d.items()), lambda *pairs: dict(pairs)),
        "index": Kind(
            (*indexes, pd.MultiIndex),
            lambda index: (index.tolist(), index.name),
            lambda labels, name: pd.Index(labels, name=name),
        ),
        "series": Kind(
            (pd.Series,),
            lambda series: (series.to_numpy(), series.index, series.name),
            lambda values, index, name: pd.Series(values, index, name=name),
        ),
        "frame": Kind(
            (pd.DataFrame,),
            lambda frame: ([c.to_numpy() for _, c in frame.items()], frame.index, frame.columns),
            lambda values, index, names: pd.DataFrame(dict(enumerate(values)), index).set_axis(
                names, axis=1
            ),
        ),
    }


def _labels() -> dict[str, Kind]:
    return {
        "bytes": Kind((bytes,), lambda value: [value.hex()], bytes.fromhex),
        "decimal": Kind((Decimal,), lambda value: [str(value)], Decimal),
        "fraction": Kind((Fraction,), Fraction.as_integer_ratio, Fraction),
        "uuid": Kind((UUID,), lambda value: [str(value)], UUID),
        **{
            cls.__name__: Kind((cls,), lambda value: [value.isoformat()], cls.fromisoformat)
            for cls in (dt.date, dt.time, dt.datetime)
        },
        "timedelta": Kind(
            (dt.timedelta,), lambda t: (t.days, t.seconds, t.microseconds), dt.timedelta
        ),
        "timestamp": Kind(
            (pd.Timestamp,),
            lambda time: (time.isoformat(), getattr(time.tz, "key", None)),
            lambda text, zone: pd.Timestamp(text, tz=zone and ZoneInfo(zone)),
        ),
        "duration": Kind((pd.Timedelta,), lambda value: [value.to_timedelta64()], pd.Timedelta),
        "period": Kind(
            (pd.Period,),
            lambda period: (period.ordinal, period.freqstr),
            lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
        ),
        "interval": Kind((pd.Interval,), lambda i: (i.left, i.right, i.closed), pd.Interval),
    }


def _generators() -> dict[str, Kind]:
    return {
        "generator": Kind(
            (np.random.Generator,),
            lambda rng: [rng.bit_generator.state],
            lambda state: np.random.Generator(_bit_generator(state)),
        ),
        "random_state": Kind(
            (np.random.RandomState,),
            lambda rng: [rng.get_state(legacy=False)],
            lambda state: np.random.RandomState(_bit_generator(state)),
        ),
    }


def _bit_generator(state: dict[str, Any]) -> np.random.BitGenerator:
    known = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
    bits = {name: getattr(np.random, name) for name in known}[state["bit_generator"]]()
    bits.state = state
    return bits


def _distributions() -> dict[str, Kind]:
    def by_attributes(example: Any, build: Callable[..., Any], *names: str) -> Kind:
        return Kind(
            (type(example),),
            lambda frozen: [{name: getattr(frozen, name) for name in names}],
            lambda parameters: build(**parameters),
        )

    normal, t, singular = stats.multivariate_normal, stats.multivariate_t, "allow_singular"
    return {
        "scipy.univariate": Kind(
            (type(stats.norm()), type(stats.poisson(1))),
            lambda frozen: (_family_name(frozen.dist), frozen.args, frozen.kwds),
            lambda name, args, options: _families()[name](*args, **options),
        ),
        "scipy.multivariate_normal": by_attributes(normal(), normal, "mean", "cov", singular),
        "scipy.multivariate_t": by_attributes(t(), t, "loc", "shape", "df", singular),
        "scipy.dirichlet": by_attributes(stats.dirichlet([1, 1]), stats.dirichlet, "alpha"),
        "scipy.multinomial": by_attributes(stats.multinomial(1, [1]), stats.multinomial, "n", "p"),
        "scipy.gaussian_kde": Kind(
            (stats.gaussian_kde,),
            lambda kde: (kde.dataset, kde.factor, kde.weights),
            stats.gaussian_kde,
        ),
        "scipy.Normal": by_attributes(stats.Normal(mu=0, sigma=1), stats.Normal, "mu", "sigma"),
        "scipy.StandardNormal": by_attributes(stats.Normal(), stats.Normal),
        "scipy.Uniform": by_attributes(stats.Uniform(a=0, b=1), stats.Uniform, "a", "b"),
        "scipy.Logistic": by_attributes(stats.Logistic(), stats.Logistic),
        "scipy.Binomial": by_attributes(stats.Binomial(n=1, p=0.5), stats.Binomial, "n", "p"),
        "scipy.Mixture": Kind(
            (stats.Mixture,),
            lambda mixture: (list(mixture.components), mixture.weights),
            lambda components, weights: stats.Mixture(components, weights=weights),
        ),
    }


@cache
def _families() -> dict[str, Any]:
    univariate = (stats.rv_continuous, stats.rv_discrete)
    return {name: value for name, value in vars(stats).items() if isinstance(value, univariate)}


def _family_name(family: Any) -> str:
    name: str = family.name
    if type(_families().get(name)) is not type(family):
        raise ValueError(
            f"it holds a distribution of type {type_name(family)}, which is not one of "
            "SciPy's named families"
        )
    return name
