"""The file of a saved model: netCDF-4, with the estimator in one group and its draws in others."""

import json
import os
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from genclass import __version__
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.core.errors import type_name, warn
from genclass.imported.pymc_classifier import PyMCClassifier
from genclass.storage import format_1, format_2, records
from genclass.storage.atomic import replacing, writable
from genclass.storage.disclosure import rows_given_away
from genclass.storage.encoding import Document, Numbers, decode, encode

FORMAT_VERSION = 3
# MIGRATIONS[v] rewrites the document of a version v file as one of version v + 1.
MIGRATIONS: dict[int, Callable[[Document, Numbers], Document]] = {
    1: format_1.upgraded,
    2: format_2.upgraded,
}

_GROUP = "genclass"
_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MODEST = 2_500_000  # numbers in a posterior group, 20 MB
_CHUNK = 2**17


def save(model: Any, path: str | os.PathLike[str], *, posterior: bool | None = None) -> None:
    """Write a fitted classifier to one netCDF file, without pickle.

    The file appears whole or not at all, so a failure leaves an earlier one as it was. If
    training rows could be read from it, a warning says why.

    Parameters
    ----------
    model : classifier
        Any fitted classifier of genclass.
    path : str or path
        By custom, with the suffix ``.nc``.
    posterior : bool, optional
        Whether a Bayesian model's draws are added for ArviZ. By default they are, up to about
        20 MB. `load` does not need them.

    Raises
    ------
    ValueError
        If the model holds code: a prior that is a function, a formula that calls more than the
        listed transforms, or an estimator from another library.

    Examples
    --------
    >>> import tempfile
    >>> import genclass as gc
    >>> model = gc.LDA(formula="Species ~ .").fit(gc.datasets.iris())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gc.save(model, f"{folder}/iris.nc")
    ...     gc.load(f"{folder}/iris.nc")
    LDA(formula='Species ~ .')
    """
    import h5netcdf

    name = type_name(model)
    try:
        _require_classifier(model)
        document, numbers = encode(model)
    except ValueError as error:
        raise ValueError(f"Cannot save this {name}: {error}.") from None
    text = np.frombuffer(json.dumps(document, separators=(",", ":")).encode(), np.uint8)
    writable(path)
    # Built in memory, because HDF5 crashes the process when a write fails.
    has_draws = isinstance(model, BayesianClassifier) and model.__sklearn_is_fitted__()
    with_draws = has_draws and (_draws_are_modest(model) if posterior is None else posterior)
    image = BytesIO(_draws(model) if with_draws else b"")
    with h5netcdf.File(image, "a" if with_draws else "w") as file:
        file.attrs.update(
            genclass_format=FORMAT_VERSION, genclass_version=__version__, classifier=name
        )
        group = file.create_group(_GROUP)
        for key, values in ({"document": text} | numbers).items():
            values = values if len(values) else np.zeros(1, values.dtype)  # netCDF's least
            group.dimensions[f"{key}_index"] = len(values)
            group.create_variable(
                key,
                (f"{key}_index",),
                data=values,
                chunks=(min(len(values), _CHUNK),),
                fletcher32=True,
                compression="gzip" if key == "document" else None,
            )
    with replacing(path) as draft:
        draft.write_bytes(image.getvalue())
    if reasons := rows_given_away(model):
        warn(f"Share {path} only as you would share the table. {reasons}")


def load(path: str | os.PathLike[str]) -> Any:
    """Read a classifier that `save` wrote. It predicts as it did, with no sampling or refitting.

    No code in the file is run, and nothing is imported at its request.

    Raises
    ------
    ValueError
        If the file is cut off, damaged, not a saved model, or from a newer release.
    """
    with Path(path).expanduser().open("rb") as stream:
        try:
            if stream.read(len(_SIGNATURE)) != _SIGNATURE:
                raise ValueError("it is not a model that genclass saved, nor any netCDF-4 file")
            with h5py.File(stream) as file:
                version = _version(file)
                group = _member(file, _GROUP)
                names = [name for name in group if not name.endswith("_index")]
                numbers = {name: _member(group, name)[...] for name in names}
            document = json.loads(numbers.pop("document").tobytes())
            for step in range(version, FORMAT_VERSION):
                document = MIGRATIONS[step](document, numbers)
            model = decode(document, numbers)
            _require_classifier(model)
        except ValueError as error:
            raise ValueError(f"Cannot load {path}: {error}.") from None
        except Exception as error:  # damage can show as any error of HDF5 or of a constructor
            raise ValueError(
                f"Cannot load {path}: it is cut off or damaged. Copy it again, or save the model "
                "again."
            ) from error
    return model


def _require_classifier(model: Any) -> None:
    if isinstance(model, PyMCClassifier):
        raise ValueError("a PyMC model is code, and a saved file holds only data. Use joblib.dump")
    if type(model) not in records.classifiers().values():
        raise ValueError(
            "it is not one of genclass's classifiers. For any other, such as a pipeline, use joblib"
        )
    if not hasattr(model, "classes_"):
        raise ValueError("it is not fitted. Call fit first")


def _draws_are_modest(model: BayesianClassifier) -> bool:
    K = model.n_classes
    per_draw = K * (2 * len(model.terms) + sum(map(len, model.schema_.levels.values())))
    per_draw += model.fit_.form.matrix_entries(K)
    return model.n_draws * per_draw <= _MODEST


def _draws(model: BayesianClassifier) -> memoryview:
    tree = model.to_datatree()
    for node in tree.subtree:
        for name, labels in list(node.to_dataset(inherit=False).coords.items()):
            if labels.dtype.kind not in "iufU":  # netCDF names things by numbers or by text
                node.dataset = node.to_dataset().assign_coords(
                    {name: [*map(str, labels.to_numpy())]}
                )
    return tree.to_netcdf(engine="h5netcdf")


def _version(file: h5py.File) -> int:
    if "genclass_format" not in file.attrs:
        raise ValueError("it is a netCDF or HDF5 file, but not a model that genclass saved")
    version = int(np.asarray(file.attrs["genclass_format"]).item())
    if version > FORMAT_VERSION:
        raise ValueError(
            f"a newer release of genclass wrote it, in format {version}. This one, {__version__}, "
            f"reads formats up to {FORMAT_VERSION}. Upgrade genclass"
        )
    return version


def _member(group: h5py.Group, name: str) -> Any:
    """HDF5 can point into other files, which a saved model never does."""
    if isinstance(group.get(name, getlink=True), h5py.HardLink | None):
        member = group[name]
        if isinstance(member, h5py.Group) or not (member.external or member.is_virtual):
            return member
    raise ValueError("it refers to other files, so it is not a model that genclass saved")
