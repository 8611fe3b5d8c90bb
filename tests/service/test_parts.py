"""What needs no running service."""

import asyncio
import logging
import socket
import sys
import threading

import httpx
import pandas as pd
import pytest
from fastapi import Request, Response
from sklearn.linear_model import LinearRegression

import wayforward as wf
from tests.support.building import fit, uniform_table
from wayforward.cli import main
from wayforward.search.exact.engine import Engine
from wayforward.service import intake, server
from wayforward.service.access import required_token
from wayforward.service.batching import Batcher
from wayforward.service.bodies import ExplainBody
from wayforward.service.capacity import Capacity
from wayforward.service.gate import Gate
from wayforward.service.logs import keeping_log, log_failure
from wayforward.service.questions import Question, explaining
from wayforward.service.refusals import RefusalError
from wayforward.service.routes import build_app
from wayforward.service.rows import RowReader
from wayforward.tables.inference import infer_schema


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("WAYFORWARD_TOKEN", raising=False)


@pytest.fixture(scope="module")
def explainer():
    return fit(lambda rows: rows["a"], 5)


@pytest.fixture
def reader(explainer):
    return RowReader(explainer._fitted.world.schema)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_needs_no_token(host):
    assert required_token(host, allow_no_token=False) is None


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "localhost.invalid"])
def test_another_address_needs_a_token_or_the_flag(host, monkeypatch):
    with pytest.raises(wf.WayforwardError, match="--allow-no-token"):
        required_token(host, allow_no_token=False)
    assert required_token(host, allow_no_token=True) is None
    monkeypatch.setenv("WAYFORWARD_TOKEN", "sesame")
    assert required_token(host, allow_no_token=False) == "sesame"


@pytest.mark.parametrize("token", ["", "open sesame"])
def test_an_unusable_token_stops_the_command_before_it_opens_anything(token, monkeypatch, capsys):
    monkeypatch.setenv("WAYFORWARD_TOKEN", token)
    with pytest.raises(SystemExit, match="2"):
        main(["serve", "absent.wf", "--model", "absent.skops"])
    assert "WAYFORWARD_TOKEN is empty" in capsys.readouterr().err


def test_a_port_in_use_is_named(explainer):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(wf.WayforwardError, match=f"port {port}"):
            server.run(explainer, host="127.0.0.1", port=port, token=None, capacity=Capacity())


def test_work_bounds_both_the_queue_and_each_call(reader):
    sizes, batcher = [], Batcher(reader, Capacity(max_work=4))
    question = Question("same", 1, lambda rows: sizes.append(len(rows)) or rows.to_dict("records"), dict)
    answers = [batcher.submit(question, [[number, 0, 0]]) for number in range(40)]
    with pytest.raises(RefusalError, match="queue is full"):
        batcher.submit(question, [[0, 0, 0]])
    batcher.close()
    batcher.work_until_closed()
    assert sizes == [4] * 10 and [answer.result()[0]["a"] for answer in answers] == list(range(40))


def test_abandoned_work_does_not_fill_the_queue(reader):
    batcher, question = Batcher(reader, Capacity(max_work=1)), Question("same", 1, lambda rows: [{}], dict)
    for _ in range(20):
        batcher.submit(question, [[0, 0, 0]]).cancel()
    wanted = batcher.submit(question, [[0, 0, 0]])
    batcher.close()
    batcher.work_until_closed()
    assert wanted.result() == [{}]


def test_a_row_that_breaks_the_search_costs_only_itself(reader):
    def inverses(rows):
        return [{"inverse": 1 / cell} for cell in rows["a"]]

    batcher, question = Batcher(reader, Capacity()), Question("same", 1, inverses, lambda why: {"why": why})
    mixed, sound = (batcher.submit(question, [[a, 0, 0] for a in cells]) for cells in ([2, 0, 4], [2]))
    batcher.close()
    batcher.work_until_closed()
    failed = {"why": "The row could not be processed: ZeroDivisionError."}
    assert mixed.result() == [{"inverse": 0.5}, failed, {"inverse": 0.25}] and sound.result() == [
        {"inverse": 0.5}
    ]


def test_a_stalled_body_gives_up_its_place(reader, monkeypatch):
    monkeypatch.setattr(intake, "_SECONDS_FOR_A_BODY", 0)
    capacity = Capacity(max_queue=1)
    desk = intake.Intake(reader, Batcher(reader, capacity), capacity)
    scope = {"type": "http", "headers": [(b"content-type", b"application/json")]}
    for _ in range(2):
        with pytest.raises(RefusalError) as refusal:
            asyncio.run(desk.respond(Request(scope, asyncio.Event().wait), ExplainBody, explaining))
        assert refusal.value.status == 408


@pytest.mark.parametrize(
    ("method", "path", "token", "status"),
    [
        ("POST", "/v1/explain", "secret", 429),
        ("POST", "/v1/explain", "wrong", 401),
        ("POST", "/elsewhere", "secret", 204),
        ("GET", "/healthz", "", 204),
    ],
)
def test_the_gate_itself_turns_rows_away_from_a_full_queue(method, path, token, status):
    gate = Gate(
        Response(status_code=204), token="secret", paths={"/v1/explain"}, pages={}, is_full=lambda: True
    )

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(gate), base_url="http://test") as client:
            return await client.request(method, path, headers={"Authorization": f"Bearer {token}"})

    response = asyncio.run(ask())
    assert (response.status_code, "Retry-After" in response.headers) == (status, status == 429)


@pytest.mark.parametrize(
    ("cell", "read"),
    [
        ({"town": "st. john’s "}, ["St. John's", "007", 1]),
        ({"town": " Oslo"}, ["Oslo", "007", 1]),
        ({"debt": "Refused"}, ["Bath", "007", "refused"]),
        ({"debt": "$1,200.50"}, ["Bath", "007", 1200.5]),
        ({"debt": "1,200"}, "'debt' is '1,200', which could be 1200 or 1.2."),
        ({"debt": "1e999"}, "'debt' is too large a number."),
        ({"town": "bath"}, "'town' is 'bath', which could stand for 'BATH', 'Bath'."),
        ({"code": 7}, "'code' is 7, which could stand for '007'."),
    ],
)
def test_a_request_spells_cells_as_a_file_does(cell, read):
    table = pd.DataFrame({"town": ["Bath", "BATH", "St. John's"], "code": "007", "debt": [1, 2, "refused"]})
    reader = RowReader(infer_schema(table, wf.Rules(special={"debt": ["refused"]})))
    assert reader.read({"town": "Bath", "code": "007", "debt": 1} | cell) == read


@pytest.mark.parametrize(("route", "options"), [("explain", {}), ("simulate", {"changes": {"a": 9}})])
def test_a_model_that_is_down_is_the_services_fault_until_it_is_back(
    explainer, reader, monkeypatch, route, options
):
    def down(*rows, **options):
        raise wf.ModelError("The model raised ConnectionError on every row.")

    async def ask(n_requests):
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://localhost"
        ) as client:
            body = {"rows": [{"a": 1, "b": 1, "c": 1}] * 2, **options}
            return await asyncio.gather(*(client.post(f"/v1/{route}", json=body) for _ in range(n_requests)))

    capacity = Capacity(max_queue=3)
    batcher = Batcher(reader, capacity)
    app = build_app(explainer, intake.Intake(reader, batcher, capacity), capacity, None)
    threading.Thread(target=batcher.work_until_closed, daemon=True).start()
    try:
        (before,) = asyncio.run(ask(1))
        with monkeypatch.context() as patch:
            patch.setattr(wf.Explainer, route, down)
            failed = asyncio.run(ask(3))
        after = asyncio.run(ask(3))
    finally:
        batcher.close()
    assert [(answer.status_code, answer.json()["field"]) for answer in failed] == [(500, None)] * 3
    assert not any("ConnectionError" in answer.text for answer in failed)
    assert "500" in app.openapi()["paths"][f"/v1/{route}"]["post"]["responses"]
    assert before.status_code == 200 and [answer.json() for answer in after] == [before.json()] * 3


@pytest.mark.parametrize(
    ("host", "is_loopback"),
    [
        *[(host, True) for host in ("localhost", "LocalHost:80", "127.0.0.2:8000", "[::1]", "[::1]:8000")],
        *[(host, False) for host in ("", "plans.invalid", "localhost.invalid:80", "127.0.0.1.invalid")],
    ],
)
def test_with_no_token_only_loopback_names_are_answered(explainer, reader, host, is_loopback):
    async def status(path, token=None, **waived):
        desk = intake.Intake(reader, Batcher(reader, Capacity()), Capacity())
        transport = httpx.ASGITransport(build_app(explainer, desk, Capacity(), token, **waived))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return (await client.get(path, headers={"Host": host, "Authorization": "Bearer a"})).status_code

    assert asyncio.run(status("/openapi.json")) == (200 if is_loopback else 403)
    assert asyncio.run(status("/openapi.json", "a")) == 200
    assert asyncio.run(status("/openapi.json", any_host=True)) == 200
    assert asyncio.run(status("/healthz")) == 200


@pytest.mark.parametrize(
    ("token", "any_host", "statuses"), [(None, False, {"403"}), ("a", False, {"401"}), (None, True, set())]
)
def test_the_description_says_how_a_caller_is_refused(explainer, reader, token, any_host, statuses):
    desk = intake.Intake(reader, Batcher(reader, Capacity()), Capacity())
    paths = build_app(explainer, desk, Capacity(), token, any_host=any_host).openapi()["paths"]
    for path, methods in paths.items():
        (route,) = methods.values()
        guarded = path != "/healthz"
        assert route["responses"].keys() & {"401", "403"} == (statuses if guarded else set())
        assert route.get("security") == ([{"token": []}] if guarded and token else None)


@pytest.mark.parametrize(("flags", "any_host"), [([], False), (["--allow-no-token"], True)])
def test_only_the_flag_waives_the_host(monkeypatch, flags, any_host):
    monkeypatch.setattr("wayforward.explainer.load", lambda saved, model: None)
    monkeypatch.setattr(server, "run", lambda explainer, **options: sys.exit(options["any_host"]))
    monkeypatch.setattr("wayforward.models.files.load_model", lambda *given, **options: None)
    with pytest.raises(SystemExit) as stop:
        main(["serve", "x.wf", "--model", "any", *flags])
    assert stop.value.code is any_host


def test_the_log_has_the_models_exceptions_a_line_each(capsys):
    with keeping_log():
        logging.getLogger("wayforward.model").warning("It raised %s", "KeyError: a\nINFO \x1b[2J")
        log_failure(wf.ModelError("It raised OSError: no route"))
        log_failure(KeyError("a cell"))
    raised, down, ours = capsys.readouterr().err.splitlines()
    assert raised.endswith("WARNING It raised KeyError: a\\nINFO \\x1b[2J")
    assert "ModelError (It raised OSError: no route)" in down and "KeyError (text withheld)" in ours


def test_the_exact_engine_has_run_before_the_service_answers(monkeypatch):
    table, runs = uniform_table(), []
    explainer = fit(LinearRegression().fit(table, table["a"]), 8, method="exact")
    monkeypatch.setattr(Engine, "run", lambda *arguments: runs.append(arguments))
    monkeypatch.setattr(server, "_stop_on_signals", lambda _: sys.exit(f"Ran: {bool(runs)}"))
    with pytest.raises(SystemExit, match="Ran: True"):
        server.run(explainer, host="127.0.0.1", port=0, token=None, capacity=Capacity())
