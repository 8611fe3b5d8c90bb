from dataclasses import replace

import numpy as np
import pytest

from benchmarks.reproduce import contenders, jobs, true_world
from benchmarks.reproduce.jobs import RAW, Job


def run(folder, method, **options):
    settings = contenders.TINY_SETTINGS[method] | options.pop("settings", {})
    job = Job("toy", method, 0, settings=settings, graph="true", table_rows=400, **options)
    jobs.run(job, folder)
    return job, jobs.read(job, folder).proposals


def test_every_setting_is_in_the_name():
    job = Job("toy", "ciar", 0, settings={"eta": 1, "hidden": 8})
    others = [
        replace(job, settings={"eta": 2, "hidden": 8}),
        replace(job, graph="true"),
        replace(job, most_rows=5),
    ]
    assert len({each.name for each in (job, *others)}) == 4
    assert replace(job, settings={"hidden": 8, "eta": 1}).name == job.name


def test_three_seeds_each_miss_another_third_of_the_edges():
    edges = [(f"a{at}", "b") for at in range(42)]
    missing = [set(edges) - set(jobs.without_a_third(edges, seed)) for seed in range(3)]
    assert [len(each) for each in missing] == [14, 14, 14]
    assert set.union(*missing) == set(edges)


def test_raw_proposals_are_not_mended_and_have_no_effects_if_the_method_has_none(tmp_path):
    job, offered = run(tmp_path, "ciar", as_printed=True, settings={"effects": False})
    expected, steps = job.rows.copy(), offered[RAW].steps
    for step in steps.itertuples():
        expected.loc[expected.index[step.row], step.feature] = step.after
    assert len(steps)
    assert offered[RAW].ends.equals(expected)
    assert not job.model.predict(expected).all()


def test_verified_plans_land_near_where_the_true_equations_put_them(tmp_path):
    job, offered = run(tmp_path, "ciar", explain={"plans": {}})
    ends, _ = true_world.play(job.problem, job.rows, offered["plans"].steps)
    assert job.model.predict(offered["plans"].ends).mean() > 0.9
    assert np.median((ends - offered["plans"].ends).abs()) == pytest.approx(0, abs=0.1)
