"""The oracle's memory."""

import numpy as np
import pandas as pd

from tests.support.building import Spy, fit
from wayforward.search.cache import QueryCache
from wayforward.tables.table import Table


def test_each_question_is_put_once_and_every_repeat_gets_its_answer():
    spy = Spy(lambda frame: frame["a"] + 10.0 * frame["b"])
    fitted = fit(spy, 50)._fitted
    cache = QueryCache(
        Table(fitted.world.schema, pd.DataFrame({"a": [0, 0], "b": 0, "c": 0})), fitted.target_model
    )
    generator, asked = np.random.default_rng(0), set()
    spy.take_rows()
    for size in (1, 40, 1, 200):
        rows, values = generator.integers(2, size=size), generator.integers(4, size=(size, 3)).astype(float)
        questions = list(zip(rows, map(tuple, values), strict=True))
        assert np.isnan(cache.recall(rows, values).score).tolist() == [one not in asked for one in questions]
        assert cache.score(rows, values).score.tolist() == (values[:, 0] + 10 * values[:, 1]).tolist()
        asked.update(questions)
    assert len(spy.take_rows()) == cache.queries.sum() == len(asked)
