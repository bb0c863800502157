"""Writes the answers to a file of requests, as a table or JSON Lines, so that a stopped run resumes."""

import codecs
import csv
import io
import json
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from ...decoding.request import MAX_ROWS
from ...errors import Conflict, ForewordError, InvalidRequest
from ...evaluation.request_files import RequestFile, Row
from ...utils.cells import guarded, key_of, unguarded
from ...utils.files import decoded, lines_of, needing_space, replacing
from ...utils.tables import table_in

FORMAT = 1
Reply = dict[str, Any]  # the body of a response, or of an error
Earlier = Iterator[tuple[str, str | None]]  # each row's key, and the row as written unless it failed
_UTF_16 = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_ADVICE = "choose another --out, or delete it"


class JsonLines:
    """In a file, each reply also holds its `request`, by which a later run knows it."""

    heading, encoding = "", "utf-8"

    def __init__(self, keyed: bool) -> None:
        self._keyed = keyed

    def key(self, row: Row) -> str:
        return json.dumps(None if isinstance(row.body, ForewordError) else row.body, sort_keys=True)

    def line(self, row: Row, reply: Reply) -> str:
        request = {"request": json.loads(self.key(row))} if self._keyed else {}
        return json.dumps(reply | request, ensure_ascii=False) + "\n"

    def earlier(self, data: bytes, path: Path) -> Earlier:
        for _, line in lines_of(decoded(data, str(path))):
            try:
                reply = json.loads(line)
                yield json.dumps(reply["request"], sort_keys=True), None if "error" in reply else f"{line}\n"
            except (ValueError, KeyError, TypeError) as error:
                raise Conflict(f"{path} exists, and is not the output of a batch; {_ADVICE}") from error


class Sheet:
    """The input's columns, then the texts, any other results, and `error`."""

    encoding = "utf-8-sig"  # without the byte order mark, Excel takes a file for its own code page

    def __init__(self, header: list[str], delimiter: str, bodies: list[dict[str, Any]]) -> None:
        self._delimiter, self._width = delimiter, len(header)
        counts = [n for body in bodies if isinstance(n := body.get("n"), int) and n <= MAX_ROWS]
        rules = {name for body in bodies if isinstance(it := body.get("constraints"), dict) for name in it}
        self._texts = max([1, *counts])
        self._more = [
            name for name, by in (("probabilities", "choice"), ("pieces", "sequence")) if by in rules
        ]
        self._header = list(header)
        for name in (*["text"] * self._texts, *self._more, "error"):
            names = (name if at == 1 else f"{name}_{at}" for at in count(1))
            self._header.append(next(it for it in names if it not in map(key_of, self._header)))
        self.heading = self._line(self._header)

    def key(self, row: Row) -> str:
        return json.dumps(row.cells)

    def line(self, row: Row, reply: Reply) -> str:
        choices, error = reply.get("choices", []), reply.get("error")
        texts = [choice["text"] for choice in choices] + [""] * (self._texts - len(choices))
        results = (reply | (choices[0] if choices else {})).get
        more = [json.dumps(results(name), ensure_ascii=False) if results(name) else "" for name in self._more]
        why = ": ".join(filter(None, (error[it] for it in ("code", "param", "message")))) if error else ""
        return self._line([*row.cells, *texts, *more, why])

    def earlier(self, data: bytes, path: Path) -> Earlier:
        for cells in self._rows(data, path):
            cells = [unguarded(cell) for cell in cells]
            whole = len(cells) == len(self._header) and not cells[-1]
            yield json.dumps(cells[: self._width]), self._line(cells) if whole else None

    def _rows(self, data: bytes, path: Path) -> Iterable[list[str]]:
        """As we wrote them, with any character that a model can write, or as a spreadsheet saved them."""
        if data.startswith(heading := self.heading.encode(self.encoding)):
            text = data[len(heading) :].decode(errors="replace")
            while text.count('"') % 2:  # a kill cut the last row short, inside a cell
                text = text[: text.rfind("\n", 0, text.rfind('"')) + 1]
            csv.field_size_limit(max(csv.field_size_limit(), len(text)))
            return csv.reader(io.StringIO(text, newline=""), delimiter=self._delimiter)
        names = [key_of(self._header[-1])]
        table = table_in(decoded(data, str(path)), str(path), names, certain=True, verbatim=True)
        if not table or [unguarded(name) for name in table.header] != self._header:
            raise Conflict(f"{path} exists, and has other columns than this batch writes; {_ADVICE}")
        return (cells for _, cells in table.rows)

    def _line(self, cells: list[str]) -> str:
        csv.writer(line := io.StringIO(), delimiter=self._delimiter).writerow(map(guarded, cells))
        return line.getvalue()


def form_of(requests: RequestFile, out: Path | None, bodies: list[dict[str, Any]]) -> JsonLines | Sheet:
    """The one that the name of `out` asks for, or else the input's."""
    suffix, delimiter = out.suffix.lower() if out else "", requests.delimiter
    if suffix in (".gz", ".xlsx", ".xls"):
        raise InvalidRequest("must be a .csv, .tsv or .jsonl file", "--out")
    if suffix == ".tsv":
        delimiter = "\t"
    elif suffix == ".csv" or (delimiter and delimiter not in "\t|"):
        delimiter = ";" if delimiter == ";" else ","  # a spreadsheet that writes semicolons needs them
    if not delimiter or suffix in (".json", ".jsonl", ".ndjson"):
        return JsonLines(keyed=out is not None)
    return Sheet(requests.header, delimiter, bodies)


class Output:
    """`path`, or else standard output. `lines` has each answered row as written, by its place from 0."""

    def __init__(self, path: Path | None, form: JsonLines | Sheet, rows: list[Row], flags: object) -> None:
        self._path, self._form, self._rows = path, form, rows
        self.lines: dict[int, str] = {}
        if path is None:
            print(form.heading.replace("\r\n", "\n"), end="")
            return
        if path.is_dir():
            raise InvalidRequest(f"{path} is a folder; name a file", "--out")
        beside = path.with_name(f"{path.name}.flags.json")
        record = json.dumps({"format": FORMAT, "flags": flags}, indent=2, sort_keys=True) + "\n"
        if path.exists() and (data := path.read_bytes()).strip():
            self._resume(path, data)
        if self.lines and beside.exists() and beside.read_text(errors="replace") != record:
            raise Conflict(f"{path} was made with other flags, which {beside.name} lists; {_ADVICE}")
        with replacing(beside) as draft:
            draft.write_text(record)
        self.finish()

    def add(self, at: int, reply: Reply) -> None:
        self.lines[at] = line = self._form.line(self._rows[at], reply)
        if self._path is None:
            print(line.rstrip("\r\n"), flush=True)
            return
        with needing_space(self._path.name), self._path.open("ab") as file:
            file.write(line.encode(errors="replace"))

    def finish(self) -> None:
        """Puts the rows in the input's order."""
        if self._path:
            text = self._form.heading + "".join(self.lines[at] for at in sorted(self.lines))
            with replacing(self._path) as draft:
                draft.write_bytes(text.encode(self._form.encoding, "replace"))

    def _resume(self, path: Path, data: bytes) -> None:
        """A row that failed, or has been changed in the input, runs again."""
        if b"\n" in data and not data.startswith(_UTF_16):  # a kill may have cut the last line short
            data = data[: data.rfind(b"\n") + 1]
        elif data.startswith(b'{"model"'):  # or the first
            return
        done = defaultdict[str, deque[str]](deque)
        for key, line in self._form.earlier(data, path):
            if line:
                done[key].append(line)
        for at, row in enumerate(self._rows):
            if lines := done.get(self._form.key(row)):
                self.lines[at] = lines.popleft()
        if done and not self.lines:
            raise Conflict(f"{path} answers other requests; {_ADVICE}")
