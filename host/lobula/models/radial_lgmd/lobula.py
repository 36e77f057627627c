"""The lobula: five small layers of learned cells that read expansion from the medulla's maps."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lobula.errors import InputError
from lobula.graph import Signal, Trace, filter_bank, interleave
from lobula.graph.node import Array
from lobula.models.radial_lgmd.medulla import Features


class Layer(NamedTuple):
    rows: int
    columns: int
    stride: int
    cells: int


LAYERS = {
    "local": Layer(3, 2, 2, 24),
    "radial": Layer(3, 2, 2, 48),
    "wide": Layer(2, 3, 1, 48),
    "giant": Layer(2, 3, 1, 64),
    "output": Layer(1, 1, 1, 32),
}
WITH_CONTEXT = "giant"  # the layer that also hears the medulla's summaries
HEADS = ("threat", "log_time", "bearing")
CEILING = 31  # of a cell's activity

WEIGHTS = Path(__file__).with_name("weights.npz")
WEIGHTS_VERSION = 2
WEIGHT_BITS = 11
_ACTIVITY_BITS = 8


def load_weights(path: Path = WEIGHTS) -> dict[str, Array]:
    with np.load(path) as stored:
        if stored["version"] != WEIGHTS_VERSION:
            raise InputError(f"{path} holds weights of version {stored['version']}, not {WEIGHTS_VERSION}")
        return {name: stored[name] / 2**WEIGHT_BITS for name in stored.files if name != "version"}


def read_out(trace: Trace, features: Features, weights: Mapping[str, Array]) -> dict[str, Signal]:
    """Each weight matrix is (inputs, cells), with the inputs ordered by row, column and channel."""
    x, channels = interleave(list(features.maps.values())), len(features.maps)
    trace.name_layers({"maps": x})
    for name, layer in LAYERS.items():
        kernels = weights[name].T.reshape(layer.cells, layer.rows, -1)
        x = filter_bank(
            x, kernels, weights[f"{name}_bias"], (layer.stride, layer.stride * channels), WEIGHT_BITS
        )
        x = x.fix(_ACTIVITY_BITS)
        if name == WITH_CONTEXT:
            for summary, row in zip(features.summaries.values(), weights["context"], strict=True):
                x += (trace.array(row, WEIGHT_BITS) * summary).fix(_ACTIVITY_BITS)
        x, channels = x.clip(0, CEILING), layer.cells
        trace.name_layers({name: x})
    return {
        name: ((x * trace.array(column, WEIGHT_BITS)).sum() + trace.constant(bias, WEIGHT_BITS)).fix(10)
        for name, column, bias in zip(HEADS, weights["heads"].T, weights["heads_bias"], strict=True)
    }
