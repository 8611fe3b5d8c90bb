"""Alibi's CFRL, set up as its documentation does for Adult. It can state frozen columns and one-way rules."""

import numpy as np
import pandas as pd
import torch
from alibi.explainers import CounterfactualRLTabular
from alibi.explainers.backends.cfrl_tabular import get_he_preprocessor
from torch import nn

from benchmarks.bench.peers.problem import Problem, Solver

_HIDDEN, _LATENT = 128, 15
_AUTOENCODER_STEPS_A_STEP = 4
_ROWS_A_CALL = 250  # Its memory grows with the square of this.


class _Decoder(nn.Module):
    """One output for all the numbers, then one for each category."""

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.sizes = sizes
        self.layers = nn.Sequential(nn.Linear(_LATENT, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, sum(sizes)))

    def forward(self, latent: torch.Tensor) -> list[torch.Tensor]:
        return list(self.layers(latent).split(self.sizes, dim=1))


def train(problem: Problem, seed: int, steps: int) -> CounterfactualRLTabular:
    torch.manual_seed(seed)
    terms, names, rows = problem.terms, list(problem.train.columns), problem.coded(problem.train)
    levels = {names.index(name): list(levels) for name, levels in problem.levels.items()}
    encode, decode = get_he_preprocessor(rows, names, levels, dict.fromkeys(terms.numbers, int))
    sizes = [len(terms.numbers), *map(len, levels.values())]
    encoder, decoder = _autoencoder(encode(rows), sizes, _AUTOENCODER_STEPS_A_STEP * steps)
    return CounterfactualRLTabular(
        predictor=problem.score_coded,
        encoder=encoder,
        decoder=decoder,
        latent_dim=_LATENT,
        encoder_preprocessor=encode,
        decoder_inv_preprocessor=decode,
        coeff_sparsity=0.5,
        coeff_consistency=0.5,
        feature_names=names,
        category_map=levels,
        immutable_features=terms.immutable,
        ranges={name: [0.0, 1.0] for name in terms.rising} | {name: [-1.0, 0.0] for name in terms.falling},
        train_steps=steps,
        batch_size=100,
        backend="pytorch",
        num_workers=0,
        seed=seed,
    ).fit(rows)


def _autoencoder(encoded: np.ndarray, sizes: list[int], steps: int) -> tuple[nn.Module, nn.Module]:
    rows = torch.as_tensor(encoded, dtype=torch.float32)
    encoder = nn.Sequential(nn.Linear(sum(sizes), _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _LATENT), nn.Tanh())
    decoder = _Decoder(sizes)
    optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=1e-3)
    for _ in range(steps):
        batch = rows[torch.randint(len(rows), (128,))]
        (numbers, *logits), (true_numbers, *dummies) = decoder(encoder(batch)), batch.split(sizes, dim=1)
        level_loss = sum(map(nn.functional.cross_entropy, logits, dummies)) / len(logits)
        optimiser.zero_grad()
        (nn.functional.mse_loss(numbers, true_numbers) + level_loss).backward()
        optimiser.step()
    return encoder, decoder


def prepare(problem: Problem, trained: CounterfactualRLTabular) -> Solver:
    def solve(rows: pd.DataFrame, frozen: list[str]) -> pd.DataFrame:
        ends = []
        for start in range(0, len(rows), _ROWS_A_CALL):
            part = rows.iloc[start : start + _ROWS_A_CALL]
            conditions = _conditions(problem, part, frozen)
            answer = trained.explain(problem.coded(part), Y_t=np.array([problem.wanted]), C=conditions)
            ends.append(answer.data["cf"]["X"])
        return problem.decoded(np.vstack(ends)).set_axis(rows.index)

    return solve


def _conditions(problem: Problem, rows: pd.DataFrame, frozen: list[str]) -> list[dict[str, list]]:
    """How far each column may move. All rows share one answer, unless there is a floor."""
    terms, widths = problem.terms, problem.limits["high"] - problem.limits["low"]
    shared = {name: list(levels) for name, levels in problem.levels.items() if name not in frozen}
    for name, width in widths.drop(frozen, errors="ignore").items():
        shared[name] = [0 if name in terms.rising else -width, 0 if name in terms.falling else width]
    if not terms.floors:
        return [shared]
    return [
        shared | {name: [floor - row[name], shared[name][1]] for name, floor in terms.floors.items()}
        for row in rows.to_dict("records")
    ]
