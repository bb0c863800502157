"""The server keeps to its OpenAPI document."""

import os
import subprocess
import sys

import jsonschema_rs
import servers
from foreword.decoding import Generator

# DELETE cancels a job, which can still be read.
DELETE_CANCELS = """
[[operations]]
include-path = "/training/jobs/{id}"
checks.use_after_free.enabled = false
"""


def test_every_route_is_described_and_every_example_runs(server):
    document = server.get("/openapi.json").json()

    def conforms(value, schema):
        jsonschema_rs.validate(schema | {"components": document["components"]}, value)

    posts = {path: item["post"] for path, item in document["paths"].items() if "post" in item}
    assert len(posts) == 10
    posts = {
        path: operation for path, operation in posts.items() if not path.startswith(("/training", "/predict"))
    }
    for path, operation in posts.items():
        takes, gives = (
            operation["requestBody"]["content"]["application/json"],
            operation["responses"]["200"]["content"],
        )
        for example in takes["examples"].values():
            conforms(example["value"], takes["schema"])
            reply = server.post(path, json=example["value"])
            assert reply.status_code == 200, reply.text
            if example["value"].get("stream"):
                data = gives["text/event-stream"]["schema"]["properties"]["data"]["anyOf"][1]
                for event in list(servers.events(reply))[:-1]:
                    conforms(event, data["contentSchema"])
            else:
                conforms(reply.json(), gives["application/json"]["schema"])


def test_schemathesis_finds_no_fault(tiny_folder, tmp_path, home):
    """SCHEMATHESIS_EXAMPLES makes it longer. A valid body may still be refused: it can be unsatisfiable."""
    (tmp_path / "schemathesis.toml").write_text(DELETE_CANCELS)
    with servers.app_around(Generator.load(tiny_folder), servers.KEY) as server:
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            str(server.base_url.join("/openapi.json")),
        ]
        command += [
            "--header",
            f"Authorization: Bearer {servers.KEY}",
            "--exclude-checks",
            "positive_data_acceptance",
        ]
        command += ["--max-examples", os.environ.get("SCHEMATHESIS_EXAMPLES", "15"), "--seed", "0"]
        command += ["--suppress-health-check", "all", "--request-timeout", "300"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert servers.metric(server, 'requests_total{route="/generate",status="200"}') > 10
        assert servers.metric(server, 'requests_total{route="/training/detoxify",status="202"}')
        print(done.stdout)
