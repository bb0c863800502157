"""Flags that several commands share."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

model_flag = partial(Option, "--model", "-m")
minutes_flag = partial(Option, min=0.001, max=1e6)
rate_flag = partial(Option, min=1e-9, max=1)

Device = Annotated[
    str | None, Option(help="cpu, cuda, … Default: FOREWORD_DEVICE, else a GPU if there is one.")
]
Backend = Annotated[
    Literal["sparse", "dense"] | None,
    Option(help="Run the HMM as compiled sparse kernels, or as torch matrices."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Name = Annotated[str, Option(help="The new model's name.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1)]
column_flag = partial(Option, metavar="NAME")
TextColumn = Annotated[
    str | None, column_flag(help="The text's column or field, or its number in a table with no header.")
]
PromptsColumn = Annotated[str | None, column_flag(help="The column or field of --prompts.")]
WordsColumn = Annotated[str | None, column_flag(help="The column or field of --words.")]
Words = Annotated[
    Path | None, Option(help="A list of words and phrases. Default: the public LDNOOBW list, downloaded.")
]
Label = Annotated[str | None, Option(help="The scorer's label for toxic text, if its name does not say.")]
Queue = Annotated[
    str | None, Option(envvar="FOREWORD_QUEUE", help="A Redis URL for the job queue. Default: a SQLite file.")
]
