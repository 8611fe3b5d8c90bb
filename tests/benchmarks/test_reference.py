import pytest

from benchmarks import reference


@pytest.fixture(scope="module")
def task(dataset):
    dataset("adult")  # Skips where load_task would download.
    return reference.load_task()


def test_the_split(task):
    assert (task.X_train.shape, task.X_test.shape) == ((36_177, 10), (9045, 10))
    assert task.X_train.index.equals(task.y_train.index)
    assert task.X_train.index.intersection(task.X_test.index).empty
    assert {name for edge in reference.GRAPH for name in edge} <= set(task.X_train.columns)


@pytest.mark.parametrize("name", reference.MODELS)
def test_the_queries_are_the_rejected_test_rows(name, task):
    small = reference.Task(task.X_train[:1000], task.X_test, task.y_train[:1000], task.y_test)
    model = reference.train_model(name, small)
    rows = reference.rejected_rows(model, small)
    assert 6000 < len(rows) < 8000
    assert set(model.predict(rows)) == {"<=50K"}
    assert set(model.predict(task.X_test.drop(index=rows.index))) == {">50K"}


def test_an_unknown_model_is_named(task):
    with pytest.raises(ValueError, match="'forest'"):
        reference.train_model("forest", task)
