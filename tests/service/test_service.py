"""The service, through a real process. One file, so that parallel test runs start it once."""

import json
import os
import signal
import socket
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import closing
from http.client import HTTPConnection

import httpx
import numpy as np
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

import wayforward as wf
from tests.support import bank
from tests.support.methods import METHODS
from tests.support.serving import REJECTED, ROWS, as_json, serving, wait_for

pytestmark = pytest.mark.filterwarnings("ignore:These columns look like free text")

QUEUE = 12
SECRET = 3.14159265
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def explainer():
    return bank.fit(METHODS[0])


@pytest.fixture(scope="module")
def saved(explainer, tmp_path_factory):
    explainer.save(path := tmp_path_factory.mktemp("saved") / "x.wf")
    return path


@pytest.fixture(scope="module")
def service(saved, tmp_path_factory):
    flags = f"--max-body-bytes 50000 --max-rows 40 --max-work 2000 --max-queue {QUEUE}".split()
    with serving(saved, tmp_path_factory.mktemp("service"), *flags, token="sesame") as running:
        yield running


def together(service, requests):
    """The answers to requests that fill the queue while the model is busy, and so are taken at once."""
    fillers = [{"rows": [REJECTED]}] * (QUEUE - len(requests))
    with service.held() as (pool, _):
        sent = [pool.submit(service.post, **request) for request in requests + fillers]
        # There is one request too many, and its refusal shows that all the others are in hand.
        (refused,), _ = wait(sent, 90, FIRST_COMPLETED)
    assert refused.result().status_code == 429
    wait(sent)
    return [
        service.post(**request) if answer is refused else answer.result()
        for request, answer in zip(requests, sent, strict=False)
    ]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"effort": "fast", "margin": 0.5},
        {"n_plans": 2},
        {"effort": "thorough", "proof_limit": 1000},
        {"rules": {"immutable": ["job"], "max_change": {"income": [0, 2]}, "require": ["savings <= 8"]}},
    ],
    ids=str,
)
def test_plans_are_those_of_explain(service, explainer, options):
    rows = bank.applicants(15, seed=1)
    rows.loc[3, "savings"] = np.nan
    rules = wf.Rules(**options["rules"]) if "rules" in options else None
    expected = explainer.explain(rows, **options | {"rules": rules})
    results = service.results(as_json(rows), **options)
    bank.assert_same_plans(results, expected)
    assert expected.found.any() and [result["row"] for result in results] == list(range(15))


def test_plans_hold_under_the_rivals_that_it_was_started_with(explainer, saved, tmp_path):
    rows = bank.applicants(6, seed=1)
    with serving(saved, tmp_path, "--rivals", "tests.support.bank:RIVALS") as service:
        assert service.client.get("/v1/schema").json()["rivals"] == 2
        results = service.results(as_json(rows))
    bank.assert_same_plans(results, explainer.explain(rows, rivals=bank.RIVALS))
    assert min(result["score_after"] for result in results if result["plan"]) >= 12


def test_simulations_are_those_of_simulate(service, explainer):
    rows, changes = bank.applicants(6, seed=1), {"income": 9, "years.here": 5}
    expected = explainer.simulate(rows, changes)
    *results, absent, unreadable = service.results(
        [*as_json(rows), {}, REJECTED | {"savings": "lots"}], "simulate", changes=changes
    )
    for name, cells in expected.summary.drop(columns="problem").items():
        assert [result[name] for result in results] == cells.tolist()
    for name in ("income", "savings", "years.here", "job", "branch"):
        assert [result["after"][name] for result in results] == expected.rows[name].tolist()
    assert results[0]["after"]["opened"] == "2024-01-01T00:00:00+01:00"
    assert any(result["broken"] for result in results) and results[0]["status"] == "simulated"
    assert absent["status"] == unreadable["status"] == "invalid_input"
    assert "'savings'" in unreadable["reason"] and list(absent) == list(results[0])


def test_numbers_at_the_ends_of_their_types_are_answered(service):
    ends = [2**63, -(2**63) - 1, 2**64, 1.7e308, 5e-324]
    rows = [REJECTED | {name: end} for name in ("income", "years.here", "branch") for end in ends]
    *_, last = service.results([*rows, REJECTED], effort="fast")
    assert last["status"] != "invalid_input"


def test_a_level_is_read_however_it_is_typed(service):
    rows = [REJECTED | {"job": job} for job in ("pilot", "Pilot", " PILOT\xa0", "clerk")]
    exact, *typed, other = (result | {"row": 0} for result in service.results(rows))
    assert typed == [exact] * 2 and other["score_before"] == pytest.approx(exact["score_before"] - 0.8)
    (changed,) = service.results(rows[3:], "simulate", changes={"job": "Pilot "})
    assert (changed["after"]["job"], changed["score_after"]) == ("pilot", exact["score_before"])


def test_a_body_may_start_with_a_byte_order_mark(service):
    body = json.dumps({"rows": [REJECTED]}).encode("utf-8-sig")
    response = service.client.post("/v1/explain", content=body, headers=JSON)
    assert response.json() == {"results": service.results([REJECTED])}


def test_head_is_answered_like_get(service):
    with httpx.Client(base_url=service.url, trust_env=False) as other:
        answers = [other.head("/healthz"), other.head("/v1/schema"), service.client.head("/v1/schema")]
    assert [(answer.status_code, answer.content) for answer in answers] == [
        (200, b""),
        (401, b""),
        (200, b""),
    ]


def test_no_rows_give_no_results(service):
    assert service.results([]) == []


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (REJECTED | {"income": "lots"}, "'income' is 'lots', not a number"),
        (REJECTED | {"job": {"title": "pilot"}}, "'job' is a list or an object"),
        (REJECTED | {"years.here": 10**400}, "'years.here' is too large"),
        (REJECTED | {"opened": "soon"}, "'opened' is 'soon', not a date"),
        (REJECTED | {"job": "pilot\0"}, "'job' holds a NUL"),
        (REJECTED | {"note": bank.RAISE}, "ValueError"),
        ({name: cell for name, cell in REJECTED.items() if name != "job"}, "lacks 'job'"),
    ],
)
def test_a_bad_row_gets_its_own_status(service, row, reason):
    bad, good = service.results([row, REJECTED | {"ignored": [1]}])
    assert bad["status"] == "invalid_input" and reason in bad["reason"] and list(bad) == list(good)
    assert good == service.results([REJECTED])[0] | {"row": 1}


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("explain", {"rows": [SECRET]}, "rows.0"),
        ("explain", {"rows": {"income": SECRET}}, "rows"),
        ("explain", {"effort": "quick"}, "effort"),
        ("explain", {"n_plans": "2"}, "n_plans"),
        ("explain", {"n_plans": 11}, "n_plans"),
        ("explain", {"margin": -1}, "margin"),
        ("explain", {"efort": "fast"}, "efort"),
        ("explain", {"rules": {"immutable": ["wage"]}}, "rules"),
        ("explain", {"rules": {"actionable": ["branch"]}}, "rules"),
        ("explain", {"rules": {"max_change": {"income": 10**400}}}, "rules"),
        ("explain", {"rules": {"require": ["income > 0"] * 200}}, "rules"),
        ("explain", {"rows": [{}] * 41}, "rows"),
        ("explain", {"rows": [{}] * 2, "effort": "thorough"}, "rows"),
        ("explain", {"rows": [{}] * 40, "n_plans": 10}, "rows"),
        ("simulate", {}, "changes"),
        ("simulate", {"changes": {"job": "king"}}, "changes"),
    ],
)
def test_a_malformed_or_heavy_request_names_its_field(service, route, body, field):
    calls = service.model_calls
    response = service.post(route=route, **{"rows": [REJECTED | {"income": SECRET}]} | body)
    assert (response.status_code, response.json()["field"]) == (422, field)
    assert str(SECRET) not in response.text and service.model_calls == calls


@pytest.mark.parametrize(
    ("content", "headers", "status"),
    [
        (b'{"rows": [', JSON, 400),
        (b"\xff\xfe", JSON, 400),
        (b'{"rows": [{"note": "\\ud800"}]}', JSON, 400),
        (b'{"rows": [{"note": ' + b"[" * 20_000, JSON, 400),
        (b'{"rows": []}', {"Content-Type": "text/plain"}, 415),
        (b" " * 50_001, JSON, 413),
        ([b" " * 30_000] * 2, JSON, 413),
    ],
    ids=["cut", "binary", "surrogate", "deep", "type", "long", "long in chunks"],
)
def test_an_unusable_body_is_refused(service, content, headers, status):
    assert service.client.post("/v1/explain", content=content, headers=headers).status_code == status


@pytest.mark.parametrize("shown", [None, "Bearer sesam", "Basic sesame", "Bearer sésame".encode()])
def test_every_route_but_the_health_check_needs_the_token(service, shown):
    with httpx.Client(base_url=service.url, headers={"Authorization": shown or ""}, trust_env=False) as other:
        refused = [other.get(path) for path in ("/v1/schema", "/openapi.json", "/elsewhere")]
        refused += [other.post(f"/v1/{route}", json={"rows": []}) for route in ("explain", "simulate")]
        assert {response.status_code for response in refused} == {401}
        assert other.get("/healthz").json() == {"status": "ok"}


def test_the_schema_and_the_description_have_the_real_columns(service):
    schema, described = (service.client.get(path).json() for path in ("/v1/schema", "/openapi.json"))
    features = {feature["name"]: feature for feature in schema["features"]}
    cells = described["components"]["schemas"]["Row"]["properties"]
    assert schema["columns"] == list(cells) == list(REJECTED)
    assert (
        set(cells["job"]["enum"]) == {*features["job"]["levels"], None} == {"clerk", "nurse", "pilot", None}
    )
    assert cells["years.here"]["anyOf"] == [{"type": "integer"}, {"type": "null"}]
    assert features["income"]["actionable"] and not features["branch"]["actionable"]
    assert schema["limits"]["max_rows"] == 40


def test_requests_that_arrive_together_share_model_calls(service):
    before = service.model_calls
    (alone,) = service.results([REJECTED])
    calls, before = service.model_calls - before, service.model_calls
    answers = together(service, [{"rows": [REJECTED]}] * QUEUE)
    assert [answer.json()["results"] for answer in answers] == [[alone]] * QUEUE
    # The one that held the model, the batch (whose last request may miss it), and the one sent again.
    assert service.model_calls - before <= 4 * calls


@pytest.mark.parametrize(
    "cells",
    [
        [{"years.here": None}, {"job": "king"}, {"years.here": 10**30}, {"years.here": 2.5}],
        [{"income": "lots"}, {"branch": None}, {"note": bank.RAISE}, {"opened": "1066-10-14"}],
        [{"note": bank.BREAK}] * 2,
    ],
    ids=["wider dtypes", "unreadable", "a failing model"],
)
def test_odd_cells_change_nothing_for_other_requests(service, cells):
    # With a sound row each, since a request with none is answered without joining the queue.
    requests = [{"rows": [REJECTED | odd, REJECTED]} for odd in cells]
    requests += [{"rows": ROWS[:3]}, {"rows": ROWS[3:5]}, {"rows": [REJECTED], "effort": "fast"}]
    requests += [{"rows": [row], "route": "simulate", "changes": {"income": 9}} for row in ROWS[:2]]
    alone = [service.post(**request).json() for request in requests]
    assert [answer.json() for answer in together(service, requests)] == alone
    assert all("results" in answer for answer in alone[len(cells) :])


def connect(service):
    url = httpx.URL(service.url)
    return socket.create_connection((url.host, url.port), timeout=90)


def test_callers_that_hang_up_leave_the_queue_and_cost_no_model_call(service):
    before = service.model_calls
    service.results([REJECTED])
    calls, before = service.model_calls - before, service.model_calls
    body = json.dumps({"rows": [REJECTED], "effort": "fast"})
    headers = service.headers | JSON | {"Host": "localhost", "Content-Length": len(body)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with service.held():
        for count, sent in enumerate([body] * QUEUE + [body[:-1]], start=service.log.count(" 499 ") + 1):
            with connect(service) as caller:
                caller.sendall(f"POST /v1/explain HTTP/1.1\r\n{head}\r\n{sent}".encode())
                service.client.get("/healthz")  # By its answer, the request is in the queue.
            wait_for(lambda count=count: service.log.count(" 499 ") == count)
    service.results([REJECTED])
    assert service.model_calls - before == 2 * calls


def test_an_offer_of_http2_does_not_cost_the_body(service):
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c"}
    with closing(HTTPConnection(service.url.removeprefix("http://"), timeout=90)) as connection:
        for _ in range(2):
            connection.request("POST", "/v1/explain", b'{"rows": []}', service.headers | JSON | headers)
            assert json.load(connection.getresponse()) == {"results": []}
    assert "upgrade" not in service.log


def test_a_length_of_thousands_of_digits_is_refused(service):
    with closing(HTTPConnection(service.url.removeprefix("http://"), timeout=90)) as connection:
        headers = service.headers | JSON | {"Content-Length": "12".zfill(5000)}
        connection.request("POST", "/v1/explain", b'{"rows": []}', headers)
        assert connection.getresponse().status == 400


def test_headers_that_never_end_are_refused(service):
    with connect(service) as caller:
        caller.sendall(b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(65_537, b"a"))
        assert caller.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(("path", "status"), [("/v1/explain", 405), ("/v1/schema/", 404), ("/v2", 404)])
def test_an_unknown_route_is_refused_like_any_other_mistake(service, path, status):
    response = service.client.get(path)
    assert response.status_code == status and list(response.json()) == ["detail", "field"]


def test_a_full_queue_refuses_at_once_stays_healthy_and_recovers(service):
    with service.held() as (pool, _):
        sent = [pool.submit(service.post, [REJECTED]) for _ in range(QUEUE + 4)]
        wait_for(lambda: sum(request.done() for request in sent) == 5)
        assert service.post([REJECTED]).headers["Retry-After"] == "1"
        assert service.client.get("/healthz").status_code == 200
    assert sorted(request.result().status_code for request in sent) == [200] * (QUEUE - 1) + [429] * 5
    wait_for(lambda: "got 429 in the last second" in service.log)
    assert "/v1/explain 429" not in service.log
    assert service.results([REJECTED])[0]["status"] == "found"


def test_a_models_exception_goes_to_the_log_and_not_to_the_caller(service):
    for route, options in {"explain": {}, "simulate": {"changes": {"savings": 4}}}.items():
        reply = service.post([REJECTED | {"income": 2.71828, "note": bank.RAISE}], route, **options).text
        assert "ValueError" in reply and "Bad incomes" not in reply
    assert "Bad incomes: [2.71828" in service.log and "Warning: " not in service.log


def test_values_stay_out_of_the_log(service):
    row = REJECTED | {"income": SECRET}
    service.results([row | {"note": bank.WARN}])
    failed = service.post([row | {"note": bank.BREAK}])
    service.post([row], effort=str(SECRET))
    service.client.get(f"/{SECRET}?income={SECRET}")
    assert failed.status_code == 500 and str(SECRET) not in failed.text + service.log
    assert all(text in service.log for text in ("UserWarning", "ERROR WrongShape", "POST /v1/explain 200"))
    assert "sesame" not in service.log


@pytest.mark.parametrize("path", ["/v1/explain", "/v1/simulate", "/v1/schema", "/healthz"])
def test_schemathesis_finds_no_server_error(service, path):
    described = schemathesis.openapi.from_dict(service.client.get("/openapi.json").json())
    (operation,) = described[path].values()
    checks, statuses = [not_a_server_error, status_code_conformance, response_schema_conformance], set()
    cases = operation.as_strategy()
    if operation.method == "post":
        cases |= operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)

    @settings(
        max_examples=int(os.environ.get("WAYFORWARD_FUZZ_EXAMPLES", 40)),
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def send(case):
        statuses.add(case.call_and_validate(service.url, headers=service.headers, checks=checks).status_code)

    send()
    assert 200 in statuses


def is_closed(url):
    try:
        socket.create_connection((url.host, url.port)).close()
    except ConnectionError:
        return True
    return False


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_sigterm_finishes_the_requests_in_hand(saved, tmp_path):
    with serving(saved, tmp_path, "--max-queue", "4") as service:
        assert service.url.startswith("http://127.0.0.1:")
        with service.held() as (pool, first):
            sent = [pool.submit(service.post, [REJECTED]) for _ in range(4)]
            _, waiting = wait(sent, 90, FIRST_COMPLETED)
            service.process.send_signal(signal.SIGTERM)
            wait_for(lambda: is_closed(httpx.URL(service.url)))
        results = [first.result(), *(one.result().json()["results"] for one in waiting)]
        assert [rows[0]["status"] for rows in results] == ["found"] * 4
        assert service.process.wait(90) == 0


def test_letters_and_reasons_are_the_librarys(service, explainer):
    results = service.results(ROWS, "letters", locale="fr", reference=ROWS[:5], n_plans=2)
    result = explainer.explain(
        people := bank.applicants(30, seed=1), reasons=4, reference=people[:5], n_plans=2
    )
    assert [one["letter"] for one in results] == [advice.letter("fr") for advice in result]
    assert [own["code"] for one in results for own in one["reasons"]] == result.reasons["code"].tolist() != []
    assert service.post([REJECTED], "letters", locale="xx").json()["field"] == "locale"


def test_blockers_and_levers_are_the_librarys(service, explainer):
    rules = {"max_change": {"income": 3}}
    for name in ("blockers", "levers"):
        table = getattr(explainer, name)(bank.applicants(30, seed=1), rules=wf.Rules(**rules))
        results = service.results(ROWS, name, rules=rules)
        assert [one[table.columns[2]] for one in results] == table.iloc[:, 2].tolist() != []
        assert service.post([{}], name).status_code == 422
        assert service.post([], name).status_code == 200


def test_cells_are_checked_one_by_one(service):
    sound, faulty = service.results(
        [REJECTED | {"income": "$2.50"}, REJECTED | {"income": "x", "savings": []}], "check"
    )
    assert (sound["cells"]["income"], sound["problems"]) == (2.5, {})
    assert (faulty["cells"], list(faulty["problems"])) == (None, ["income", "savings"])


@pytest.mark.parametrize(
    ("query", "contents", "status"),
    [
        ("kind=csv", None, 200),
        ("kind=../x", None, 422),
        ("decimal=x", None, 422),
        ("encoding=none", None, 422),
        ("", b"", 422),
        ("kind=xlsx", b"PK\3\4", 422),
    ],
)
def test_a_file_is_read_or_refused_with_no_path(service, query, contents, status):
    contents = bank.applicants(3, seed=1).to_csv(index=False).encode() if contents is None else contents
    response = service.client.post(
        f"/v1/read?{query}", content=contents, headers={"Content-Type": "application/octet-stream"}
    )
    assert response.status_code == status and "wayforward-" not in response.text
    assert status != 200 or len(response.json()["rows"]) == 3
