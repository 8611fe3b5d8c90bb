"""A model's last step, from each library's own form. A subclass may answer otherwise, so none is read."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints
from wayforward.models.structure.heads import Parsed, Tree, Trees, UnreadableError, Weights

LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost", "torch")
_FORESTS = ("RandomForest", "ExtraTrees", "DecisionTree", "ExtraTree")
_LINEAR = ("sklearn.linear_model", "sklearn.svm", "sklearn.discriminant_analysis")
_LESS_THAN = 2  # As treelite numbers its comparisons.
_CATEGORICAL = 2


def library_of(step: Any) -> str:
    """That of the step's own class, unless one of its methods was replaced."""
    is_patched = any(
        name.startswith(("predict", "transform", "decision_f", "forward")) and callable(value)
        for name, value in getattr(step, "__dict__", {}).items()
    )
    return "" if is_patched else type(step).__module__.partition(".")[0]


def parse(step: Any, sample: Any) -> Parsed:
    """`sample` is something that the step is given."""
    library, name = library_of(step), type(step).__name__
    kind = name.removesuffix("Classifier").removesuffix("Regressor")
    if library == "lightgbm":
        return _lightgbm(step)
    if library == "xgboost":
        return _xgboost(step, is_sparse=hasattr(sample, "toarray"))
    if library == "catboost":
        return _catboost(step)
    if library == "torch" and name == "Sequential":
        return _sequential(step)
    if library == "sklearn":
        if kind in _FORESTS:
            return _forest(step)
        if kind == "GradientBoosting" and step.init in (None, "zero"):
            trees = (
                _tree(one.tree_, step.learning_rate * one.tree_.value[:, 0, 0], at)
                for row in step.estimators_
                for at, one in enumerate(row)
            )
            return Parsed(Trees.of(trees, step.estimators_.shape[1]), _float32)
        if kind == "HistGradientBoosting":
            return Parsed(
                Trees.of(_histogram_trees(step), step.n_trees_per_iteration_),
                partial(_histogram_inputs, step),
            )
        if kind == "MLP":
            if len(step.coefs_) != 2 or step.activation != "relu":
                raise UnreadableError("a network must have one hidden layer, of ReLUs")
            return Parsed(
                Weights.network(step.coefs_[0], step.intercepts_[0], step.coefs_[1].T),
                _float64,
                is_float32=step.coefs_[0].dtype == np.float32,
            )
        if type(step).__module__.startswith(_LINEAR) and hasattr(step, "coef_"):
            return Parsed(
                Weights.linear(_float64(step.coef_)), _float64, is_float32=step.coef_.dtype == np.float32
            )
    raise UnreadableError(f"the model is a {name}")


def _float64(table: Any) -> Floats:
    if isinstance(table, pd.DataFrame):
        return np.asarray(table.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(table.toarray() if hasattr(table, "toarray") else table, dtype=np.float64)


def _float32(table: Any) -> Floats:
    with np.errstate(over="ignore"):
        return _float64(table).astype(np.float32).astype(np.float64)


def _tree(tree: Any, leaves: Floats, output: int) -> Tree:
    return Tree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        leaves,
        output,
    )


def _forest(model: Any) -> Parsed:
    """Of two classes, the second's share says it all."""
    members = getattr(model, "estimators_", [model])
    width = members[0].tree_.value.shape[2]
    columns = [1] if width == 2 else range(width)
    trees = (
        _tree(one.tree_, one.tree_.value[:, 0, column] / len(members), output)
        for one in members
        for output, column in enumerate(columns)
    )
    return Parsed(Trees.of(trees, len(columns)), _float32)


def _histogram_trees(model: Any) -> Iterator[Tree]:
    """treelite refuses these where a category is text, and they have no public form."""
    for round_of_trees in model._predictors:
        for output, tree in enumerate(round_of_trees):
            nodes, bits = tree.nodes, tree.raw_left_cat_bitsets
            categories: Any = {
                at: np.flatnonzero(
                    np.unpackbits(
                        bits[nodes["bitset_idx"][at]].astype("<u4").view(np.uint8), bitorder="little"
                    )
                ).tolist()
                for at in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"].astype(bool)).tolist()
            }
            left, right = (
                np.where(nodes["is_leaf"], -1, nodes[side].astype(np.int64)) for side in ("left", "right")
            )
            yield Tree(
                left,
                right,
                nodes["feature_idx"],
                nodes["num_threshold"],
                nodes["missing_go_to_left"],
                nodes["value"],
                output,
                categories,
            )


def _histogram_inputs(model: Any, table: Any) -> Floats:
    return _float64(model._preprocess_X(table, reset=False))


def _from_treelite(model: Any) -> Trees:
    header = model.get_header_accessor()
    outputs, count = header.get_field("class_id"), int(header.get_field("num_class")[0])
    if header.get_field("leaf_vector_shape").max() > 1:
        raise UnreadableError("the model's leaves hold several values each")
    scale = float(header.get_field("sigmoid_alpha")[0]) * (
        count / len(outputs) if header.get_field("average_tree_output")[0] else 1
    )

    def tree(at: int) -> Tree:
        field = model.get_tree_accessor(at).get_field
        left, right, default_left = field("cleft").copy(), field("cright").copy(), field("default_left") > 0
        threshold, levels = field("threshold").astype(np.float64), field("category_list").tolist()
        threshold = np.where(field("cmp") == _LESS_THAN, np.nextafter(threshold, -np.inf), threshold)
        by_category, starts, ends = (
            field("node_type") == _CATEGORICAL,
            field("category_list_begin"),
            field("category_list_end"),
        )
        categories = {
            node: levels[starts[node] : ends[node]] for node in np.flatnonzero(by_category).tolist()
        }
        turned = by_category & (field("category_list_right_child") > 0)
        left[turned], right[turned] = right[turned], left[turned]
        leaves = scale * field("leaf_value").astype(np.float64)
        return Tree(
            left,
            right,
            field("split_index"),
            threshold,
            default_left ^ turned,
            leaves,
            int(outputs[at]),
            categories,
        )

    return Trees.of(map(tree, range(len(outputs))), count)


def _coded(lists: list[Any] | None, is_float32: bool, table: Any) -> Floats:
    """With each pandas categorical as its codes: in the model's own lists, where it keeps them."""
    if isinstance(table, pd.DataFrame):
        table = table.copy(deep=False)
        for turn, at in enumerate(
            np.flatnonzero([isinstance(one, pd.CategoricalDtype) for one in table.dtypes]).tolist()
        ):
            cells = table.iloc[:, at].array
            codes = (cells.set_categories(lists[turn]) if lists else cells).codes
            table.isetitem(at, np.where(codes < 0, np.nan, codes))
    return _float32(table) if is_float32 else _float64(table)


def _lightgbm(model: Any) -> Parsed:
    import treelite

    booster = getattr(model, "booster_", model)
    text = booster.model_to_string(num_iteration=1)
    if "[linear_tree: 1]" in text:
        raise UnreadableError("the model's leaves are linear")
    if "[zero_as_missing: 1]" in text:  # treelite drops the side that a zero then takes.
        raise UnreadableError("LightGBM's zero_as_missing is on")
    trees = _from_treelite(treelite.frontend.from_lightgbm(booster))
    return Parsed(trees, partial(_coded, booster.pandas_categorical, False))


def _xgboost(model: Any, *, is_sparse: bool) -> Parsed:
    """treelite knows nothing of what lies outside the trees: the best round, and what counts as missing."""
    import treelite

    if hasattr(model, "get_booster"):
        booster, missing = model.get_booster(), model.missing
        if (best := booster.attr("best_iteration")) is not None:
            booster = booster[: int(best) + 1]
    else:
        booster, missing = model, float(model.attr("missing") or "nan")
    kept = json.loads(booster.save_raw("json"))
    if (kind := kept["learner"]["gradient_booster"])["name"] == "gblinear":
        raise UnreadableError("the model is a linear booster")
    kind.get("gbtree", kind)["model"].pop("cats", None)
    trees = _from_treelite(treelite.frontend.from_xgboost_json(json.dumps(kept), allow_unknown_field=True))
    return Parsed(
        trees, partial(_coded, None, True), 0.0 if is_sparse else float(np.float32(missing)), is_float32=True
    )


def _catboost(model: Any) -> Parsed:
    """Each bit of a leaf's index is one split, so the model itself says how a row falls at every split."""
    with TemporaryDirectory() as folder:
        model.save_model(path := str(Path(folder) / "model.json"), format="json")
        kept = json.loads(Path(path).read_bytes())
    features = kept["features_info"]
    if "oblivious_trees" not in kept or features.get("text_features") or features.get("embedding_features"):
        raise UnreadableError("the model's trees are not symmetric, or it reads text")
    if any(len(counter["elements"]) > 1 for counter in features.get("ctrs", ())):
        raise UnreadableError("CatBoost combined columns, which max_ctr_complexity=1 prevents")
    places, trees, width = dict[int, tuple[int, int, int]](), [], 1
    for number, tree in enumerate(kept["oblivious_trees"]):
        splits = enumerate(tree["splits"] or ())
        columns = [
            places.setdefault(one["split_index"], (len(places), number, bit))[0] for bit, one in splits
        ]
        leaves = kept["scale_and_bias"][0] * np.reshape(tree["leaf_values"], (2 ** len(columns), -1))
        nodes, width = np.arange(2 * len(leaves) - 1), leaves.shape[1]
        left = np.where(nodes < len(leaves) - 1, 2 * nodes + 1, -1)
        column = np.append(
            np.repeat(columns[::-1], 2 ** np.arange(len(columns))), 0 * nodes[: len(leaves)]
        ).astype(np.int64)
        for output, own in enumerate(leaves.T):
            trees.append(
                Tree(
                    left,
                    left + 1,
                    column,
                    np.full(len(nodes), 0.5),
                    nodes < 0,
                    np.pad(own, (len(own) - 1, 0)),
                    output,
                )
            )
    _, numbers, bits = np.array([*places.values()], dtype=np.int64).reshape(-1, 3).T
    return Parsed(Trees.of(trees, width), partial(_split_outcomes, model, numbers, bits))


def _split_outcomes(model: Any, trees: Ints, bits: Ints, table: Any) -> Floats:
    leaves = model.calc_leaf_indexes(table, thread_count=1).reshape(len(table), -1)
    return np.asarray(leaves[:, trees] >> bits.astype(leaves.dtype) & 1, dtype=np.float64)


def _sequential(module: Any) -> Parsed:
    layers = [one for one in module if type(one).__name__ not in ("Dropout", "Identity", "Flatten")]
    names = [type(one).__name__ if library_of(one) == "torch" else "" for one in layers]
    names = names[:-1] if names and names[-1] in ("Sigmoid", "Softmax", "LogSoftmax") else names
    if names not in (["Linear"], ["Linear", "ReLU", "Linear"]):
        raise UnreadableError("a network must have at most one hidden layer, of ReLUs")
    first, *rest = (one.weight.detach().cpu().double().numpy() for one in layers[: len(names) : 2])
    bias = np.zeros(len(first)) if layers[0].bias is None else layers[0].bias.detach().cpu().double().numpy()
    return Parsed(
        Weights.network(first.T, bias, rest[0]) if rest else Weights.linear(first), _float64, is_float32=True
    )
