"""Results as xarray objects, and draws in ArviZ's layout."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.data import MISSED
from fastvb.errors import FastvbError
from fastvb.fields import Field, axis_labels, truth_fields
from fastvb.io.source import storable
from fastvb.results.draws import sample
from fastvb.results.predictions import replicate_from
from fastvb.results.selection import Fitted, Indices, Sequences, chosen, columns_in, positions, read
from fastvb.results.tables import flat_name, unused_name
from fastvb.version import __version__

if TYPE_CHECKING:
    import xarray

_RESERVED = ("chain", "draw", "choices", "correct")


def to_xarray(fits: Fitted, sequences: Sequences) -> "xarray.Dataset":
    index = chosen(fits, sequences)
    axes = {path: (field.per, *field.axes) for path, field in fits._fields.items()}
    axes |= {path: (fits._per(path),) for path in ("choices", "correct") if path in fits.arrays}
    variables = {flat_name(path): (each, read(fits, path, index)) for path, each in axes.items()}
    return _dataset(fits, index, variables)


def to_arviz(fits: Fitted, draws: int, sequences: Sequences, seed: int | None) -> "xarray.DataTree":
    xr, drawn = _xarray(), sample(fits, draws, sequences, seed)
    index, made = drawn.sequences, read(fits, "choices", drawn.sequences)

    fields = truth_fields(fits.model)  # one draw has the shapes of a simulation's truth

    def chained(field: Field, values: Any) -> tuple[tuple[str, ...], Any]:
        return ("chain", "draw", field.per, *field.axes), values.swapaxes(0, 1)[None]

    log_probability = drawn.log_probability()
    posterior = {
        name: chained(fields[name], values)
        for name, values in drawn.arrays.items()
        if name != "log_likelihood"
    } | {"probability": chained(fields["probability"], np.exp(log_probability))}
    pointwise = np.where(made[:, None] == MISSED, 0, log_probability[np.arange(len(made)), :, made])
    again = replicate_from(fits, drawn, False, fits.settings.seed if seed is None else seed)
    groups: dict[str, Any] = {
        "posterior": posterior,
        "posterior_predictive": {"choices": chained(Field("trial"), again)},
        "log_likelihood": {"choices": chained(Field("trial"), pointwise)},
        "observed_data": {"choices": (("trial",), made)},
    }
    datasets = {name: _dataset(fits, index, variables) for name, variables in groups.items()}
    for name in ("posterior_predictive", "log_likelihood", "observed_data"):
        datasets[name] = datasets[name].isel(trial=made != MISSED)  # a miss is no observation
    return xr.DataTree.from_dict(datasets)


def _dataset(fits: Fitted, index: Indices, variables: dict[str, Any]) -> "xarray.Dataset":
    """The variables, with the coordinates of the axes that they use."""
    offsets = fits.offsets
    lengths = offsets[index + 1] - offsets[index]
    numbers = positions(np.concatenate([[0], np.cumsum(lengths)]))
    labels = axis_labels(fits.model, fits.choice_labels)
    labels = {axis: names for axis, names in labels.items() if names}
    coordinates: dict[str, Any] = {
        "sequence": ("sequence", index),
        **{axis: (axis, list(names)) for axis, names in labels.items()},
        "trial": ("trial", np.repeat(offsets[index], lengths) + numbers - 1),
        "trial_sequence": ("trial", np.repeat(index, lengths)),
        "sequence_trial": ("trial", numbers),
    }
    for group in ("labels", "trial_labels"):
        for name, path in columns_in(fits, group).items():
            name = unused_name(name.replace("/", "_"), coordinates, variables, _RESERVED)
            coordinates[name] = fits._per(path), storable(read(fits, path, index))
    attributes = {
        "fastvb_version": __version__,
        "model": json.dumps(fits.model.to_dict()),
        "method": fits.settings.method,
    }
    dataset = _xarray().Dataset(variables, attrs=attributes)
    coordinates |= {n: (n, np.arange(dataset.sizes.get(n, 0))) for n in ("chain", "draw")}
    return dataset.assign_coords({n: c for n, c in coordinates.items() if c[0] in dataset.dims})


def _xarray() -> Any:
    try:
        import xarray
    except ImportError:
        raise FastvbError("This export needs xarray: pip install 'fastvb[xarray]'.") from None
    return xarray
