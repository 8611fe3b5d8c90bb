"""Encoded tables with hand-built schemas."""

from dataclasses import dataclass

import numpy as np

from wayforward.causal.model import CausalModel
from wayforward.causal.structure import fit_graph
from wayforward.tables.schema import Column, Feature, Kind, Schema


@dataclass
class Levels:
    codes: object
    levels: tuple
    kind: Kind = Kind.CATEGORY
    one_hot: bool = False


def ordinal(codes, levels):
    return Levels(codes, tuple(levels), Kind.ORDINAL)


def table(columns):
    """A schema and its encoded values, from arrays of numbers and `Levels`, by name."""
    raw, features, values = [], [], []
    for name, data in columns.items():
        if isinstance(data, Levels):
            names = data.levels if data.one_hot else [name]
            details = {"kind": data.kind, "levels": data.levels, "one_hot": data.one_hot}
            values.append(data.codes)
        else:
            names = [name]
            present = np.asarray(data, dtype=float)[~np.isnan(data)]
            varies = present.size and np.ptp(present)
            details = {"kind": Kind.NUMBER, "sd": float(present.std()) if varies else 1.0}
            values.append(data)
        features.append(Feature(name=str(name), columns=range(len(raw), len(raw) + len(names)), **details))
        raw += [Column(name=column, dtype="float64") for column in names]
    return Schema(columns=raw, features=features), np.column_stack(values).astype(float)


def fit_child(child, equation=None, **parents):
    """The mechanism of `child`, which is named y, given all of `parents`."""
    schema, values = table({**parents, "y": child})
    model = CausalModel([(name, "y") for name in parents], equations={"y": equation} if equation else None)
    return fit_graph(model, schema, values, seed=0).mechanisms[len(parents)]


def column(values):
    return np.asarray(values, dtype=float)[:, None]


def draw_levels(probabilities, rng):
    return (np.log(probabilities) + rng.gumbel(size=probabilities.shape)).argmax(axis=1)
