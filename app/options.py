"""Flags that several commands share."""

from typing import Annotated, Literal

from typer import Option

Device = Annotated[
    str | None, Option(help="cpu, cuda, … Default: FOREWORD_DEVICE, else a GPU if there is one.")
]
Backend = Annotated[
    Literal["sparse", "dense"] | None,
    Option(help="Run the HMM as compiled sparse kernels, or as torch matrices."),
]
Name = Annotated[str, Option(help="The new model's name.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1)]
