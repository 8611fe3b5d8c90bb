"""The data, splits and classifiers of Xiang and Lenskiy's experiments, and one strongly curved data set."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold
from torch import nn

import wayforward as wf
from benchmarks.relation_metrics import Relation

Split = tuple[NDArray[np.int64], NDArray[np.int64]]

_EPOCHS = 30


@dataclass(frozen=True, eq=False)
class Task:
    """`y` is 1 for the favourable label. `relations` are for scoring only: no method sees them."""

    X: pd.DataFrame
    y: pd.Series
    hidden: int
    relations: tuple[Relation, ...] = ()
    rising: tuple[str, ...] = ()
    folds: int | None = None


def toy(**draw: int) -> Task:
    data = wf.datasets.make_toy(**draw)
    return Task(data.X, data.y, 32, (Relation("X3", "X4", sign=-1),))


def nonlinear(**draw: int) -> Task:
    data = wf.datasets.make_nonlinear(**draw)
    return Task(data.X, data.y, 32, (Relation("X1", "X2", by_magnitude=True), Relation("X4", "X5")))


def sangiovese() -> Task:
    data = wf.datasets.load_sangiovese()
    relations = (Relation("SproutN", "BunchN"), Relation("SPAD06", "SPAD08"))
    return Task(data.X, (data.y == data.target).astype(int), 16, relations)


def pima() -> Task:
    """The paper leaves one row out at a time, which would take 784 fits a seed, and gives no MLP size."""
    data = wf.datasets.load_pima()
    X = data.X.drop(columns="diabetes_pedigree").dropna()
    y = (data.y[X.index] == data.target).astype(int)
    return Task(X, y, 16, (Relation("blood_pressure", "bmi"),), rising=("age", "pregnancies"), folds=5)


def parabola() -> Task:
    """x and y are uncorrelated, so covariance cannot see the curve. The label mostly needs y to move."""
    rng, n_rows = np.random.default_rng(0), 20_000
    x = rng.uniform(-2, 2, n_rows)
    X = pd.DataFrame({"x": x, "y": x**2 + rng.normal(0, 0.1, n_rows), "z": rng.normal(size=n_rows)})
    return Task(X, (X["y"] + 0.25 * X["z"] > 1.5).astype(int), 32)


TASKS: dict[str, Callable[[], Task]] = {
    make.__name__: make for make in (toy, nonlinear, sangiovese, pima, parabola)
}


def splits(task: Task, seed: int) -> list[Split]:
    """Training and test positions: stratified folds, or 8:1:1. Nothing is tuned, so one tenth goes unused."""
    if task.folds is not None:
        return list(StratifiedKFold(task.folds, shuffle=True, random_state=seed).split(task.X, task.y))
    order, tenth = np.random.default_rng(seed).permutation(len(task.X)), len(task.X) // 10
    return [(order[: -2 * tenth], order[-tenth:])]


class Standardise(nn.Module):
    """Inside the model, so that it takes rows in their own units."""

    def __init__(self, rows: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", rows.mean(dim=0))
        self.register_buffer("sd", rows.std(dim=0))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return (rows - self.mean) / self.sd


def train_mlp(X: pd.DataFrame, y: pd.Series, hidden: int, seed: int) -> nn.Module:
    """Two layers with a ReLU between them, giving two logits."""
    rows, labels = _tensor(X), torch.tensor(y.to_numpy(np.int64))
    size = max(32, len(rows) // 64)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        layers = nn.Linear(X.shape[1], hidden), nn.ReLU(), nn.Linear(hidden, 2)
        batches = [batch for _ in range(_EPOCHS) for batch in torch.randperm(len(rows)).split(size)]
    model = nn.Sequential(Standardise(rows), *layers)
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=len(batches))
    for batch in batches:
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(rows[batch]), labels[batch]).backward()
        optimiser.step()
        schedule.step()
    return model.eval()


def predict(model: nn.Module, X: pd.DataFrame) -> NDArray[np.int64]:
    """The module's own answer, with no wayforward code between."""
    with torch.no_grad():
        return model(_tensor(X)).argmax(dim=1).numpy()


def _tensor(X: pd.DataFrame) -> torch.Tensor:
    return torch.tensor(X.to_numpy(np.float32))
