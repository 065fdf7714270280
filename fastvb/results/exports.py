"""Results as xarray objects, and draws in ArviZ's layout."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.data import MISSED
from fastvb.errors import FastvbError
from fastvb.fields import Field, axis_labels, truth_fields
from fastvb.io.source import storable
from fastvb.results.contents import FitContents
from fastvb.results.draws import check_draws_fit, sample
from fastvb.results.populations import population_name
from fastvb.results.predictions import replicate_from
from fastvb.results.selection import (
    Indices,
    Selection,
    trial_numbers,
)
from fastvb.results.tables import flat_name, unused_name
from fastvb.version import __version__

if TYPE_CHECKING:
    import xarray

_RESERVED = ("chain", "draw", "choices", "correct")
_POOLED_AXES = ("population", "parameter")


def to_xarray(contents: FitContents, sequences: Selection) -> "xarray.Dataset":
    index = contents.chosen(sequences)
    axes = {path: (field.per, *field.axes) for path, field in contents.fields.items()}
    for path in ("choices", "correct"):
        if path in contents.arrays:
            axes[path] = (contents.per(path),)
    variables = {flat_name(path): (each, contents.read(path, index)) for path, each in axes.items()}
    dataset = _dataset(contents, index, variables)
    return dataset.assign(_population_summaries(contents)) if contents.populations else dataset


def _population_summaries(contents: FitContents) -> "xarray.Dataset":
    tables = [list(each["parameters"].values()) for each in contents.populations]
    variables = {
        key: (_POOLED_AXES, [[row[key] for row in table] for table in tables])
        for key in tables[0][0]
    }
    return _populations(contents, variables)


def _population_draws(contents: FitContents, draws: int, seed: int) -> "xarray.Dataset":
    axes = ("chain", "draw", *_POOLED_AXES)
    drawn = contents.pooling.draws(draws, seed)
    variables = {key: (axes, each.swapaxes(0, 1)[None]) for key, each in drawn.items()}
    return _populations(contents, variables).assign_coords(chain=[0], draw=np.arange(draws))


def _populations(contents: FitContents, variables: dict[str, Any]) -> "xarray.Dataset":
    coordinates = {
        "population": list(map(population_name, contents.populations)),
        "parameter": list(contents.populations[0]["parameters"]),
    }
    named = {f"population_{key}": each for key, each in variables.items()}
    return _xarray().Dataset(named, coordinates)


def to_arviz(contents: FitContents, draws: int, sequences: Selection, seed: int | None) -> Any:
    xr = _xarray()
    check_draws_fit(contents, contents.chosen(sequences), draws, with_probabilities=True)
    drawn = sample(contents, draws, sequences, seed)
    choices = drawn.data.choices
    log_probability = drawn.log_probability()

    fields = truth_fields(contents.model)  # one draw has the shapes of a simulation's truth
    posterior = {
        name: _as_one_chain(fields[name], values)
        for name, values in {**drawn.arrays, "probability": np.exp(log_probability)}.items()
        if name != "log_likelihood"
    }
    labelled = _dataset(contents, drawn.sequences, posterior)
    # ArviZ 1.x cannot summarise variables that have different further coordinates.
    groups = {
        "posterior": labelled.reset_coords(drop=True),
        "constant_data": labelled.drop_vars(posterior).drop_dims(["chain", "draw"]).reset_coords(),
    }

    pointwise = log_probability[np.arange(len(choices)), :, choices]
    seed = contents.settings.seed if seed is None else seed
    replicated = replicate_from(contents, drawn, afresh=False, seed=seed)
    for name, variable in {
        "posterior_predictive": _as_one_chain(Field("trial"), replicated),
        "log_likelihood": _as_one_chain(Field("trial"), pointwise),
        "observed_data": (("trial",), choices),
    }.items():
        dataset = _dataset(contents, drawn.sequences, {"choices": variable})
        groups[name] = dataset.isel(trial=choices != MISSED)  # a miss is no observation
    if contents.populations:
        groups["population"] = _population_draws(contents, draws, seed)
    if _has_arviz_0():
        import arviz

        inference_data: Any = arviz.InferenceData  # its type depends on the version installed
        return inference_data(**groups)
    return xr.DataTree.from_dict(groups)


def _has_arviz_0() -> bool:
    """It takes no DataTree, and is the only ArviZ for Python 3.11."""
    from importlib import metadata  # slow to import

    return any(each.version.startswith("0.") for each in metadata.distributions(name="arviz"))


def _as_one_chain(field: Field, draws: Any) -> tuple[tuple[str, ...], Any]:
    return ("chain", "draw", field.per, *field.axes), draws.swapaxes(0, 1)[None]


def _dataset(contents: FitContents, index: Indices, variables: dict[str, Any]) -> "xarray.Dataset":
    """The variables, with the coordinates of the axes that they use."""
    attributes = {
        "fastvb_version": __version__,
        "model": json.dumps(contents.model.to_dict()),
        "method": contents.settings.method,
    }
    dataset = _xarray().Dataset(variables, attrs=attributes)
    coordinates = _own_coordinates(contents, index)
    reserved = _RESERVED + (_POOLED_AXES if contents.populations else ())
    for group in ("labels", "trial_labels"):
        for name, path in contents.label_paths(group).items():
            name = unused_name(name.replace("/", "_"), coordinates, variables, reserved)
            coordinates[name] = (contents.per(path), storable(contents.read(path, index)))
    for axis in ("chain", "draw"):
        coordinates[axis] = (axis, np.arange(dataset.sizes.get(axis, 0)))
    used = {
        name: (axis, values) for name, (axis, values) in coordinates.items() if axis in dataset.dims
    }
    return dataset.assign_coords(used)


def _own_coordinates(contents: FitContents, index: Indices) -> dict[str, tuple[str, Any]]:
    """Each one's axis and values."""
    lengths = contents.lengths(index)
    numbers = trial_numbers(lengths)
    labels = axis_labels(contents.model, contents.choice_labels)
    return {
        "sequence": ("sequence", index),
        **{axis: (axis, list(names)) for axis, names in labels.items() if names},
        "trial": ("trial", np.repeat(contents.offsets[index], lengths) + numbers - 1),
        "trial_sequence": ("trial", np.repeat(index, lengths)),
        "sequence_trial": ("trial", numbers),
    }


def _xarray() -> Any:
    try:
        import xarray
    except ImportError:
        raise FastvbError("This export needs xarray: pip install 'fastvb[xarray]'.") from None
    return xarray
