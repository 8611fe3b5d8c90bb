"""`wayforward serve` as a process of its own, on loopback, with the model of `bank`."""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support import bank


def as_json(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso"))


ROWS = as_json(bank.applicants(30, seed=1))
REJECTED = ROWS[0] | {"income": 2.0, "savings": 3.0, "years.here": 4}


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (met := condition()):
        assert time.monotonic() < deadline, "Waited in vain."
        time.sleep(0.01)
    return met


class Service:
    def __init__(self, process, folder, token):
        self.process, self._folder = process, folder
        wait_for(lambda: "Listening" in self.log or process.poll() is not None)
        assert process.poll() is None, self.log
        self.url = wait_for(lambda: re.search(r"Listening on (\S+)\n", self.log))[1]
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.client = httpx.Client(base_url=self.url, headers=self.headers, timeout=90, trust_env=False)

    @property
    def log(self):
        return (self._folder / "log").read_text()

    @property
    def model_calls(self):
        return len((self._folder / "calls").read_text().split())

    def post(self, rows, route="explain", **options):
        return self.client.post(f"/v1/{route}", json={"rows": rows, **options})

    def results(self, rows, route="explain", **options):
        response = self.post(rows, route, **options)
        assert response.status_code == 200, response.text
        return response.json()["results"]

    @contextmanager
    def held(self):
        """Keep the model busy with one request. Gives a pool from which to send more, and that request."""
        (self._folder / "holding").unlink(missing_ok=True)
        (self._folder / "closed").touch()
        with ThreadPoolExecutor(32) as pool:
            try:
                first = pool.submit(self.results, [REJECTED | {"note": bank.HOLD}])
                wait_for((self._folder / "holding").exists)
                yield pool, first
            finally:
                (self._folder / "closed").unlink()


@contextmanager
def serving(saved, folder, *flags, token=None, port=0, model="tests.support.bank:temperamental"):
    environment = {name: value for name, value in os.environ.items() if name != "WAYFORWARD_TOKEN"}
    environment |= {bank.FOLDER_VARIABLE: str(folder)} | ({"WAYFORWARD_TOKEN": token} if token else {})
    command = [sys.executable, "-m", "wayforward", "serve", str(saved), "--port", str(port), *flags]
    command += ["--model", model]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, cwd=Path(__file__).parents[2], env=environment, stdout=log, stderr=log
        ) as process,
    ):
        try:
            service = Service(process, folder, token)
            with service.client:
                yield service
        finally:
            process.kill()
