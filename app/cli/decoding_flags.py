"""The flags for a request's decoding fields, which `generate` and `eval` share."""

from typing import Annotated, Literal

from typer import Option


def flag(help: str, *names: str) -> object:
    return Option(*names, help=help, rich_help_panel="Decoding")


MaxTokens = Annotated[int | None, flag("Default: as many as the constraint or a chat's reply needs.")]
MinTokens = Annotated[int | None, flag("Default: 0.")]
Decoding = Annotated[Literal["sample", "greedy", "beam", "smc"] | None, flag("Default: the model's.")]
Beams = Annotated[int | None, flag("The width of beam search.")]
LengthPenalty = Annotated[float | None, flag("From 0 to 10; beams write longer texts near 1.")]
Mbr = Annotated[bool | None, flag("Pick the finished beam that is most like the others.")]
Particles = Annotated[int | None, flag("Texts that smc weighs for each one returned.")]
Temperature = Annotated[float | None, flag("Lower is more predictable; 0 is greedy.")]
TopP = Annotated[float | None, flag("Sample from this much of the probability.")]
TopK = Annotated[int | None, flag("Sample from this many tokens; 0 for all.")]
Seed = Annotated[int | None, flag("Makes sampling repeatable.")]
RepetitionPenalty = Annotated[float | None, flag("Above 1 discourages tokens already used.")]
PresencePenalty = Annotated[float | None, flag("From -2 to 2: taken off a token once it has been written.")]
FrequencyPenalty = Annotated[float | None, flag("From -2 to 2: taken off a token each time it is written.")]
LogitBias = Annotated[
    str | None, flag("""JSON that adds -100 to 100 to the logits of token ids: '{"1234": -100}'.""")
]
Stop = Annotated[list[str] | None, flag("End before this string, once the constraint holds.")]
Combine = Annotated[Literal["bayes", "geometric"] | None, flag("How the HMM joins the model.")]
Weight = Annotated[float | None, flag("The HMM's share of the geometric mean.")]
Strength = Annotated[float | None, flag("1 is Bayes' rule; less lets keywords come later.")]
Chat = Annotated[bool | None, flag("Put the prompt in the model's chat template.", "--chat")]
Tell = Annotated[
    bool | None, flag("Let the model read the constraint. Default: if it can.", "--tell/--no-tell")
]
Finish = Annotated[Literal["sentence", "anywhere"] | None, flag("Where prose may end. Default: sentence.")]
