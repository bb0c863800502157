"""The Dockerfile without a Docker engine: its lint, and its own commands run in an empty folder."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import servers
import yaml
from foreword.cpu.jit import kernel_folder

ROOT = Path(__file__).parents[2]
PASSED_ON = (
    "PIP_",
    "UV_",
    "HF_HUB_",
    "HF_ENDPOINT",
    "SSL_",
    "REQUESTS_CA",
    "OMP_",
    "HOME",
)  # how to reach downloads


def instructions():
    lines = re.sub(r"\\\n", "", (ROOT / "Dockerfile").read_text()).splitlines()
    return [tuple(line.split(None, 1)) for line in lines if line and not line.startswith("#")]


def test_hadolint_passes():
    subprocess.run([Path(sys.executable).with_name("hadolint"), ROOT / "Dockerfile"], check=True)


def test_compose_passes_the_token_and_the_gpus():
    plain, gpu = (
        yaml.safe_load((ROOT / name).read_text())["services"]["foreword"]
        for name in ("compose.yaml", "compose.gpu.yaml")
    )
    assert plain["environment"]["HF_TOKEN"] is None  # the shell's or that of .env, and else unset
    [device] = gpu["deploy"]["resources"]["reservations"]["devices"]
    assert (gpu["build"]["args"]["DEVICE"], device["capabilities"]) == ("cuda", ["gpu"])


def copy_context(target):
    patterns = (ROOT / ".dockerignore").read_text().split()
    ignored = {path for pattern in patterns for path in ROOT.glob(pattern) if not pattern.startswith("**")}
    anywhere = {pattern.removeprefix("**/") for pattern in patterns if pattern.startswith("**")}

    def ignore(folder, names):
        return [name for name in names if name in anywhere or Path(folder, name) in ignored]

    shutil.copytree(ROOT, target, ignore=ignore, dirs_exist_ok=True)


def build(root):
    """Follows the Dockerfile under `root`, and returns the image's variables and its other settings.

    It takes DEVICE=cuda, which asks for the torch that `make test` has, and it makes no user.
    """
    base = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(PASSED_ON) or "proxy" in name.lower()
    }
    if links := base.get("PIP_FIND_LINKS"):
        base.setdefault("UV_FIND_LINKS", ",".join(links.split()))
    (root / "bin").mkdir()
    (root / "bin/python").symlink_to(Path(sys.executable).resolve())
    base["PATH"] = f"{root}/bin{os.pathsep}{os.defpath}"
    variables, settings = {}, {}
    for name, given in instructions():
        text = re.sub(r"(?<![\w/])/(opt|src|data)\b", rf"{root}/\1", given)
        if name == "FROM":
            variables = dict(base)
        elif name == "ARG":
            assert text == "DEVICE=cpu"
            variables["DEVICE"] = "cuda"
        elif name == "ENV":
            variables |= dict(
                pair.replace("$PATH", variables["PATH"]).split("=") for pair in shlex.split(text)
            )
        elif name == "WORKDIR":
            Path(text).mkdir()
        elif name == "COPY" and text == ". .":
            copy_context(settings["WORKDIR"])
        elif name == "COPY" and text.startswith("--from"):  # the last stage has nothing else of the first
            assert len(set(text.split()[1:])) == 1
            shutil.rmtree(settings.pop("WORKDIR"))
        elif name == "COPY":
            shutil.copy(ROOT / text.split()[0], settings["WORKDIR"])
        elif name == "RUN" and not text.startswith("useradd"):
            # For time alone: the installers may use their caches, and make no bytecode.
            quick = variables | {"UV_NO_CACHE": "0", "UV_COMPILE_BYTECODE": "0"}
            command = text.replace("--no-cache-dir", "--no-compile")
            subprocess.run(command, shell=True, check=True, cwd=settings["WORKDIR"], env=quick)
        settings[name] = text
    return variables, settings


def test_the_images_commands_install_start_and_stop(tmp_path, tiny_folder):
    variables, settings = build(tmp_path)
    start = json.loads(settings["ENTRYPOINT"]) + json.loads(settings["CMD"])
    health = json.loads(settings["HEALTHCHECK"].partition("CMD")[2])
    assert settings["USER"] not in ("0", "root") and variables["FOREWORD_HOME"] == settings["VOLUME"]
    keyless = subprocess.run(start, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert keyless.returncode == 2 and "FOREWORD_API_KEY" in keyless.stderr

    # For time alone: the volume has the kernels of other tests, but for the one that it must gain.
    kernels = Path(settings["VOLUME"], "kernels", kernel_folder().name)
    kernel_folder().mkdir(parents=True, exist_ok=True)
    shutil.copytree(kernel_folder(), kernels, ignore=shutil.ignore_patterns("tables.distances-*", "*.tmp.*"))
    variables |= {"FOREWORD_HOST": "127.0.0.1", "FOREWORD_PORT": str(servers.free_port())}
    variables |= {"FOREWORD_API_KEY": servers.KEY, "FOREWORD_MODEL": tiny_folder}
    with servers.started(start, variables, cwd=tmp_path) as server:
        assert subprocess.run(health, env=variables).returncode == 1
        server.wait_until_ready()
        assert subprocess.run(health, env=variables).returncode == 0
        request = {"constraints": {"include": ["boat"]}, "seed": 0}
        assert "boat" in server.post("/generate", json=request).json()["choices"][0]["text"].lower()
        assert server.get("/v1/models/gpt2").json()["hmm_states"] == 4096
        for file in (ROOT / "app/service/playground").iterdir():
            assert server.get(f"/playground/{file.name}").content == file.read_bytes()
        server.process.terminate()
        assert server.process.wait(60) == 0
    # The image's user could not write these beside the code.
    assert list(kernels.glob("tables.distances-*.nbi")) and not list((tmp_path / "opt").rglob("*.nbi"))
    shutil.rmtree(tmp_path / "opt")
