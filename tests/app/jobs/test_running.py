"""Real servers, workers and training processes, on a tiny model."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
import servers
import torch
from foreword.store import store
from safetensors.torch import load_file
from sentencepiece_model import SENTENCES
from servers import job_when, refusal, upload, wait_for

WORKER = [sys.executable, "-m", "foreword", "worker"]


def start(client, kind, **fields):
    reply = client.post(f"/training/{kind}", json=fields)
    assert reply.status_code == 202, reply.text
    return reply.json()["id"]


def step(job):
    return job["stage"]["done"] if job["stage"] else 0


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_upload_then_detoxify_then_generate(home, tiny_folder):
    with servers.command("--model", tiny_folder) as server:
        table = "id,text\n" + "".join(f"{at},{text}\n" for at, text in enumerate(SENTENCES))
        data = {
            "dataset": upload(server, table, "clean.csv").json()["id"],
            "prompts": upload(server, "The dog\nA child finds").json()["id"],
        }
        endless = start(server, "finetune", name="endless", dataset=data["dataset"], steps=10**6)
        id = start(server, "detoxify", name="mild", words=["ball", "the boat"], steps=3, **data)
        server.wait_until_ready()
        job_when(server, endless, step)
        assert server.post("/generate", json={"max_tokens": 4}).status_code == 200  # while it trains
        [_, trainer] = psutil.Process(server.process.pid).children(recursive=True)
        assert server.delete(f"/training/jobs/{endless}").json()["status"] == "cancelled"
        assert has_ended(trainer)

        job = job_when(server, id)
        assert (job["status"], job["progress"], job["result"]["model"]) == ("succeeded", 1, "mild"), job
        assert [at for at, _ in job["curves"]["pseudo_semantic_loss"]] == [1, 2, 3]
        assert job["metrics"]["loss"] == job["curves"]["loss"][-1][1]
        models = {model["id"]: model for model in server.get("/v1/models").json()["data"]}
        assert models["mild"]["hmm_states"] > 1 and "endless" not in models
        reply = server.post("/generate", json={"model": "mild", "constraints": {"include": ["snow"]}}).json()
        assert reply["model"] == "mild" and "snow" in reply["choices"][0]["text"].lower()
        assert refusal(server.post("/training/distill", json={"name": "mild"})) == (409, "conflict")
        assert server.delete(f"/training/jobs/{id}").json()["status"] == "succeeded"

        [worker] = psutil.Process(server.process.pid).children()
        server.process.terminate()
        assert server.process.wait(60) == 0 and has_ended(worker)


def test_a_keyword_adapter_needs_no_upload(home, tiny_folder, run, tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(SENTENCES))
    flags = ["--data", corpus, "--full", "--steps", 60, "--learning-rate", 0.01]
    assert run("finetune", "-m", tiny_folder, "--name", "teacher", *flags)[0] == 0
    with servers.command("--model", tiny_folder) as server:
        fields = {"keywords": True, "teacher": "teacher", "tokens": 2000, "steps": 10**6}
        id = start(server, "finetune", name="endless", **fields)
        job = job_when(server, id, lambda job: step(job) and job["stage"]["name"] == "training")
        assert 0.5 <= job["progress"] < 0.6  # sampling counts too
        server.delete(f"/training/jobs/{id}")
        job = job_when(server, start(server, "finetune", name="student", **fields | {"steps": 2}))
    assert job["status"] == "succeeded", job
    assert store.find("student").card.made_by[0]["data"]["sampled_from"] == "teacher"


def test_a_job_outlives_kill_9_of_its_worker_and_of_the_server(home, tiny_folder, run, tmp_path):
    flags, variables = ("--model", tiny_folder), {"FOREWORD_CHECKPOINT_SECONDS": "0"}
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(SENTENCES))

    def kill_in_mid_job(server, whom):
        """The trainer is paused first, so that the job cannot end before the kill."""
        saved = {path.stat().st_mtime_ns for path in home.glob("checkpoints/*/state.pt")}
        wait_for(lambda: {path.stat().st_mtime_ns for path in home.glob("checkpoints/*/state.pt")} - saved)
        family = [parent := psutil.Process(server.process.pid), *parent.children(recursive=True)]
        family[2].suspend()
        assert server.get(f"/training/jobs/{id}").json()["status"] == "running"
        family[whom].kill()
        with suppress(psutil.NoSuchProcess):
            family[2].resume()
        wait_for(lambda: all(map(has_ended, family[whom:])), 60)
        assert "tuned" not in store.installed()

    with servers.command(*flags, **variables) as server:
        data = upload(server, corpus.read_text()).json()["id"]
        id = start(server, "finetune", name="tuned", dataset=data, steps=200, batch_size=4)
        kill_in_mid_job(server, 1)
        kill_in_mid_job(server, 0)
    taken = len(torch.load(next(home.glob("checkpoints/*/state.pt")))["history"])
    (home / "jobs" / id / "curves.jsonl").unlink()
    with servers.command(*flags) as server:
        job = job_when(server, id)
    assert job["status"] == "succeeded" and job["curves"]["loss"][0][0] == taken + 1 > 2

    same = ["--data", corpus, "--steps", 200, "--batch-size", 4]
    assert run("finetune", *flags, "--name", "unbroken", *same)[0] == 0
    adapters = (store.find(name).part(store.ADAPTER) for name in ("tuned", "unbroken"))
    torch.testing.assert_close(
        *(load_file(its / "adapter_model.safetensors") for its in adapters), atol=2e-3, rtol=0
    )
    assert sorted(path.name for path in (home / "models").iterdir()) == ["tuned", "unbroken"]


@pytest.fixture
def small_disk(home):
    """FOREWORD_HOME on a file system of its own, where this user may mount one."""
    home.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", home]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        yield False
        return
    yield True
    subprocess.run(["umount", "--lazy", home], check=True)


def test_a_full_disk_fails_the_job_with_its_cause_and_loses_nothing(small_disk, api, home, tiny_folder):
    with store.new_model("older", store.Card(base=tiny_folder)) as folder:
        (folder / "notes").write_text("kept")
    request = {"name": "tuned", "dataset": api.corpus, "steps": 200, "batch_size": 4}
    with running(WORKER, env=os.environ | {"FOREWORD_CHECKPOINT_SECONDS": "0"}) as worker:
        id = start(api, "finetune", **request)
        [state] = wait_for(lambda: list(home.glob("checkpoints/*/state.pt")))
        [trainer] = psutil.Process(worker.pid).children()
        if small_disk:
            with open(home / "filler", "wb", buffering=0) as filler:

                def full_to_the_end():
                    with suppress(OSError):
                        while True:
                            filler.write(bytes(4096))
                    return has_ended(trainer)

                wait_for(full_to_the_end)
        else:  # the nearest thing without a mount: no file of that process may grow so large
            trainer.rlimit(psutil.RLIMIT_FSIZE, (20_000, 20_000))
        job = job_when(api, id)
        assert (job["status"], job["error"]["code"]) == ("failed", "no_space"), job
        assert "a checkpoint" in job["error"]["message"] and list(state.parent.iterdir()) == [state]
        assert [path.name for path in (home / "models").iterdir()] == ["older"]
        assert store.find("older").part("notes").read_text() == "kept"
        taken = len(torch.load(state)["history"])

        (home / "filler").unlink(missing_ok=True)
        job = job_when(api, start(api, "finetune", **request))
        assert job["status"] == "succeeded" and job["curves"]["loss"][0][0] == taken + 1


def test_two_workers_share_a_real_redis_and_outlive_its_loss(home, tiny_generator, tmp_path, run):
    port = servers.free_port()
    url = f"redis://127.0.0.1:{port}/0"
    redis = [servers.program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]

    def answers():
        return subprocess.run(["redis-cli", "-p", str(port), "ping"], capture_output=True).returncode == 0

    status, _, error = run("worker", "--queue", url)
    assert status == 1 and "cannot use the job queue" in error
    with running(redis, cwd=tmp_path) as first:
        wait_for(answers)
        with servers.app_around(tiny_generator, queue=url) as server:
            small = {"states": 8, "tokens": 500, "steps": 2}
            ids = [start(server, "distill", name="lost", **small)]
            first.kill()
            first.wait()
            assert refusal(server.post("/training/distill", json={"name": "no"})) == (503, "unavailable")
            with running(redis, cwd=tmp_path):
                wait_for(answers)
                ids.append(start(server, "distill", name="queued", **small))
                with (
                    running([*WORKER, "--queue", url]),
                    running(WORKER, env=os.environ | {"FOREWORD_QUEUE": url}),
                ):
                    jobs = [job_when(server, id) for id in ids]
            assert len(server.get("/training/jobs").json()["data"]) == 2
    for job in jobs:
        assert job["status"] == "succeeded" and len(job["curves"]["held_out_log_likelihood"]) == 2, job
        assert store.find(job["result"]["model"]).part(store.HMM)
    assert max(job["started"] for job in jobs) < min(job["finished"] for job in jobs)
    assert not (home / "jobs" / "queue.sqlite").exists()
