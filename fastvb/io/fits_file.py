"""Results in HDF5."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fastvb.errors import DataError
from fastvb.fields import Field, result_fields, state_labels
from fastvb.io.checked_hdf5 import StoredArray, member, reading
from fastvb.io.data_file import describe_file
from fastvb.io.layout import FORMAT_VERSION, Layout
from fastvb.io.source import Source
from fastvb.model.specification import Model
from fastvb.settings import Settings
from fastvb.status import STATUS_MEANINGS, Status

KIND = "fits"
_STATUS_NOTES = {
    "flag_values": np.array(list(Status), np.int8),
    "flag_meanings": " ".join(status.name.lower() for status in Status),
    "description": "; ".join(f"{code:d}: {text}" for code, text in STATUS_MEANINGS.items()),
}
_NOT_RESULTS = {
    *("offsets", "choice_labels", "state_labels"),
    *("choices", "correct", "labels", "trial_labels"),
}


def fits_layout(
    source: Source,
    model: Model,
    settings: Settings,
    results: Mapping[str, Field],
    populations: Sequence[Any] = (),
) -> Layout:
    return Layout(
        KIND,
        source,
        results,
        attributes={"model": json.dumps(model.to_dict()), **settings.in_use()},
        draws=settings.draws,
        notes={"status": _STATUS_NOTES},
        states=state_labels(model, source.choice_labels),
        estimates={"populations": json.dumps(populations)} if populations else {},
    )


def read_fits(
    file: h5py.File, path: Path
) -> tuple[Source, Model, Settings, dict[str, Field], dict[str, StoredArray], list[Any]]:
    """What was fitted and how, each result array in the file, still unread, and any populations."""
    with reading(path):
        attributes = file.attrs
        if str(attributes.get("kind")) != KIND:
            raise DataError(f"{path} is not a result of fastvb; `fastvb fit` writes one.")
        version = attributes["format_version"]
        if version != FORMAT_VERSION:
            raise DataError(
                f"{path} has format version {version}, and this fastvb reads {FORMAT_VERSION}. "
                "Upgrade fastvb."
            )
        model = Model.from_dict(json.loads(attributes["model"]))
        names = [each.name for each in fields(Settings) if each.name in attributes]
        settings = Settings(**{name: np.asarray(attributes[name]).item() for name in names})
        populations = json.loads(attributes.get("populations", "[]"))
        source = describe_file(file, path).for_model(model)
        results, arrays = _read_results(file, source, model, settings)
        if "status" not in arrays:
            raise DataError(f"{path} has lost /status; fit the data again.")
    return source, model, settings, results, arrays, populations


def _read_results(
    file: h5py.File, source: Source, model: Model, settings: Settings
) -> tuple[dict[str, Field], dict[str, StoredArray]]:
    """Each array's field, and the array itself, checked for its shape."""
    usual = result_fields(settings, "correct" in source.columns, model)
    sizes = (len(source), int(source.offsets[-1]), len(source.choice_labels), settings.draws)
    results = {}
    arrays = {}
    for name, dataset in _results(file):
        per, *axes = dataset.attrs["axes"].split()
        stored = StoredArray(dataset)
        states = usual[name].states if name in usual else 0
        field = Field(per, tuple(axes), stored.dtype.type, states)
        if stored.shape != field.shape(*sizes):
            raise DataError(f"{stored.where} has shape {stored.shape}, not {field.shape(*sizes)}.")
        results[name] = field
        arrays[name] = stored
    # The file sorts arrays into groups; tables should not depend on whether a fit was saved.
    return {name: results[name] for name in usual if name in results} | results, arrays


def _results(file: h5py.File) -> Iterator[tuple[str, h5py.Dataset]]:
    """Our datasets, at the root or one group down; any that a user added have no `axes`."""
    for name in file:
        if name in _NOT_RESULTS:
            continue
        node = member(file, name)
        found = {name: node}
        if isinstance(node, h5py.Group):
            found = {f"{name}/{key}": member(node, key) for key in node}
        for path, dataset in found.items():
            if isinstance(dataset, h5py.Dataset) and "axes" in dataset.attrs:
                yield path, dataset
