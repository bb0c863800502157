"""The `foreword` command. Commands import their heavy parts late, so that `--help` is quick."""

import atexit
import gc
import io
import logging
import os
import sys

import typer
from typer.exceptions import TyperException

from ...errors import ForewordError
from .augment_commands import augment, predict
from .bench_command import bench
from .check_command import check
from .data_command import data
from .eval_commands import evaluate
from .experiment_commands import experiment
from .generate_command import generate
from .model_commands import models
from .schema_command import schemas
from .serve_command import serve
from .training_commands import detoxify, distill, finetune
from .worker_command import worker

app = typer.Typer(
    help="Fluent text from a language model, guaranteed to meet your constraints.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (generate, check, serve, worker, data, distill, finetune, detoxify, augment, predict, bench):
    app.command()(command)
evaluate.command()(schemas)
app.add_typer(models, name="models")
app.add_typer(evaluate, name="eval")
app.add_typer(experiment, name="experiment")


def main(arguments: list[str] | None = None) -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a model can write any character, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8")
    logging.basicConfig(format="foreword: %(message)s")
    atexit.register(gc.freeze)  # or Python would spend a second collecting all that torch imported
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        sys.exit(app(arguments or ["--help"], prog_name="foreword", standalone_mode=False))
    except ForewordError as error:
        _fail(f"{error.code}: {error}", 2 if error.status < 500 else 1)
    except TyperException as error:
        _fail(error.format_message(), 2)
    except OSError as error:  # such as a FOREWORD_HOME that cannot be written
        _fail(str(error), 2)


def _fail(message: str, status: int) -> None:
    print(f"foreword: {' '.join(message.splitlines())}", file=sys.stderr)
    sys.exit(status)
