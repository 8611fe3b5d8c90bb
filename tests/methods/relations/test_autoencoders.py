import numpy as np
import pandas as pd
import pytest
import torch

import wayforward as wf
from wayforward.methods.relations import dag_gnn, structure
from wayforward.methods.relations.autoencoders import ExactAutoencoder, PrintedAutoencoder
from wayforward.methods.relations.embedding import Embedding
from wayforward.methods.relations.training import TORCH
from wayforward.networks.training import tensor
from wayforward.tables.inference import infer_schema
from wayforward.tables.table import Table


@pytest.fixture(scope="module")
def embedded():
    rng = np.random.default_rng(0)
    x, other = rng.uniform(-2, 2, 3000), rng.normal(size=3000)
    frame = pd.DataFrame({"y": x**2 + 0.1 * rng.normal(size=3000), "x": x, "other": other})
    frame["follower"] = -2 * other + rng.normal(size=3000)
    schema = infer_schema(frame, wf.Rules())
    embedding = Embedding(schema)
    return embedding, embedding.embed(Table(schema, frame).values)


@pytest.fixture(scope="module")
def exact(embedded):
    return ExactAutoencoder(
        embedded[0], structure.fit_relations(*embedded, np.ones(4, int), steps_a_round=40)
    )


def decode(autoencoder, vectors, disturbance):
    far = np.full(vectors.shape, 1e9)
    return autoencoder.decode(vectors, disturbance, -far, far).vectors


def test_cyclicity_is_zero_exactly_without_a_cycle():
    chain = torch.tensor([[0, 4.0, 0], [0, 0, 9], [0, 0, 0]])
    assert dag_gnn.cyclicity(chain) == 0
    assert dag_gnn.cyclicity(torch.tensor([[0, 4.0], [1, 0]])) == pytest.approx(2 * 4 * 1 / 2**2)


def test_the_related_pairs_are_found_and_a_curve_points_the_way_that_it_can(exact):
    strengths = exact.state["strengths"]
    assert abs(strengths[1, 0]) > 0.95
    assert min(strengths[2, 3], strengths[3, 2]) == pytest.approx(-2 / 5**0.5, abs=0.03)
    assert np.abs(strengths[:2, 2:]).max() < 0.06 and np.abs(strengths[2:, :2]).max() < 0.06
    assert dag_gnn.cyclicity(torch.tensor(strengths**2)) == pytest.approx(0, abs=1e-12)


def test_decoding_inverts_encoding_and_no_disturbance_changes_nothing(embedded, exact):
    vectors = embedded[1][:50]
    disturbance = np.random.default_rng(0).normal(size=vectors.shape)
    assert exact.encode(decode(exact, vectors, disturbance)) == pytest.approx(
        exact.encode(vectors) + disturbance
    )
    assert (decode(exact, vectors, 0 * disturbance) == vectors).all()
    assert exact.encode(embedded[1]).std(axis=0) == pytest.approx(1, abs=0.02)


def test_a_disturbed_parent_takes_its_child_along_the_curve_across_zero(embedded, exact):
    embedding, vectors = embedded
    start = vectors[np.abs(vectors[:, 1] + 1) < 0.1]
    y, x = (decode(exact, start, np.array([0, 1.5, 0, 0])) * embedding.sd + embedding.mean).T[:2]
    assert x.min() > 0.3
    assert np.abs(y - x**2).mean() < 0.12


def test_dag_gnn_learns_the_linear_relation_without_a_cycle_and_runs_alike_in_both_libraries(embedded):
    embedding, vectors = embedded
    state = dag_gnn.fit_autoencoder(vectors, embedding.owners, np.random.default_rng(0), steps_a_round=60)
    assert min(state["adjacency"][2, 3], state["adjacency"][3, 2]) < -0.3
    assert dag_gnn.cyclicity(torch.tensor(state["adjacency"] ** 2)) < 1e-3
    vectors, disturbance = vectors[:200], np.zeros((200, 16))
    again = decode(PrintedAutoencoder(embedding, state), vectors, disturbance)
    assert np.abs(again - vectors).mean() < 0.2
    far = tensor(np.full(vectors.shape, 1e9))
    in_torch = PrintedAutoencoder(embedding, state, TORCH).decode(
        tensor(vectors), tensor(disturbance), -far, far
    )
    assert in_torch.vectors.numpy() == pytest.approx(again, abs=1e-4)
