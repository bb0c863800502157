"""`POST /pasted`, through which the playground reads a pasted list as the commands read a file."""

from ...utils.columns import Column
from ...utils.fields import Fields, check_text
from ...utils.word_lists import entries_in


class PastedRequest(Fields):
    text: str


def read_pasted(body: object) -> dict[str, object]:
    """`notes` says what the reader had to guess. It may quote the list, so it is not logged."""
    text, notes = check_text(PastedRequest.read(body).text, "text"), list[str]()
    return {"entries": entries_in(text, "the pasted text", Column(option=None), notes.append), "notes": notes}
