import json
from contextlib import closing

import pytest

from tests.support.proxy import Proxy


@pytest.fixture
def server(lab):
    return lab.server()


@pytest.fixture
def proxy(server):
    with closing(Proxy(server.url)) as made:
        yield made


@pytest.fixture
def settle():
    """How every replay ends: sync until quiet, the replicas agree, and one more sync changes nothing."""

    def settle(*machines):
        for _ in range(6):
            results = [machine.json("sync") for machine in machines]
            if not any(result["pushed"] or result["pulled"] or result["pending"] for result in results):
                checks = [machine.json("verify") for machine in machines]
                assert len({check["digest"] for check in checks}) == 1
                return
        raise AssertionError("sync never went quiet")

    return settle


@pytest.fixture
def log_many():
    def log_many(machine, texts):
        lines = (
            json.dumps({"verb": "add_session_entry", "input": {"kind": "done", "text": text}})
            for text in texts
        )
        machine.run("batch", input="\n".join(lines))

    return log_many
