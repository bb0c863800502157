"""llama.cpp's KV cache. It holds numbered sequences, which share the cells of any prefix that was copied."""

import itertools
import threading
import weakref
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ...cpu.threads import team
from ...errors import InternalError, InvalidRequest
from .weights import Weights, errors_logged, llama

_PASS = 512  # tokens
_SPARE = 1_024  # cells, for guesses and suffixes
_STATES = 32  # sequences of a recurrent model, each of which may take tens of megabytes
_NOBODY, _FULL = -1, 1


class Row(NamedTuple):
    group: int
    tokens: np.ndarray  # from the start of the prompt
    outputs: int  # its last so many tokens need logits


class _CacheFull(InternalError):
    pass


class Context:
    """A row continues whichever sequence of its group has the most of it, and the rest is read.

    So any sequence may be given up for room, and a row that finds none still gets the right logits.
    """

    def __init__(self, weights: Weights, cells: int, longest: int) -> None:
        self.recurrent, count = weights.recurrent, llama.llama_max_parallel_sequences()
        options = llama.llama_context_default_params()
        options.n_seq_max = self.sequences = count = min(count, _STATES) if self.recurrent else count
        options.n_ctx, options.n_batch, options.n_ubatch = cells + _SPARE, _PASS, _PASS
        options.kv_unified = options.swa_full = True  # so that sequences share cells, and can be cut back
        with errors_logged() as errors:
            self._pointer = llama.llama_init_from_model(weights.pointer, options)
        if not self._pointer:
            cause = "".join(errors[:1])
            raise InvalidRequest(
                f"llama.cpp cannot run it ({cause}); try a lower FOREWORD_CACHE_TOKENS", "model"
            )
        self._batch, self._memory = llama.llama_batch_init(_PASS, 0, 1), llama.llama_get_memory(self._pointer)
        weakref.finalize(self, _free, self._pointer, self._batch, weights).atexit = False
        self._size, self._lock = llama.llama_vocab_n_tokens(weights.vocab), threading.Lock()
        self._groups, self._lengths = np.full(count, _NOBODY), np.zeros(count, int)  # by sequence
        self._tokens = np.zeros((count, longest + _SPARE), np.int32)

    def read(self, rows: Sequence[Row], keep: Collection[int] | None) -> np.ndarray:
        """[all the rows' outputs, V]. With `keep`, the sequences of all other groups are freed first."""
        with self._lock:
            if keep is not None:
                self._release(~np.isin(self._groups, list(keep)))
            waves = [rows[at : at + self.sequences] for at in range(0, len(rows), self.sequences)]
            try:
                parts = [self._read_making_room(wave, len(waves) == 1) for wave in waves]
            except BaseException:  # the sequences may hold less than is recorded
                self._clear()
                raise
            logits = np.concatenate(parts) if len(parts) > 1 else parts[0]
            if np.isnan(logits[:, 0]).any():  # such cells would spoil later texts, even when they are masked
                self._clear()
            return logits

    def _read_making_room(self, rows: Sequence[Row], whole: bool) -> np.ndarray:
        try:
            return self._decode(rows, self._place(rows, whole))
        except _CacheFull:
            self._clear()
            return self._decode(rows, self._place(rows, whole))

    def _place(self, rows: Sequence[Row], whole: bool) -> list[int]:
        """A sequence for each row, cut back to what it has of it. `whole` says that no more rows follow."""
        matches = [self._match(row) for row in rows]
        sources = np.zeros(len(self._groups), bool)
        sources[[source for source, length in matches if length]] = True
        if whole:  # so the other sequences of these groups have died
            self._release(np.isin(self._groups, [row.group for row in rows]) & ~sources)
        free_first = np.argsort(self._groups, kind="stable")
        spare, sequences = iter(free_first[~sources[free_first]].tolist()), list[int]()
        for source, length in matches:
            sequences.append(sequence := source if length and source not in sequences else next(spare))
            if sequence != source or not length:
                self._cut(sequence, 0)
                if length:
                    llama.llama_memory_seq_cp(self._memory, source, sequence, -1, -1)
                    self._lengths[sequence] = self._lengths[source]
        for row, sequence, (_, length) in zip(rows, sequences, matches, strict=True):
            self._cut(sequence, length)
            self._groups[sequence], self._tokens[sequence, : len(row.tokens)] = row.group, row.tokens
        return sequences

    def _match(self, row: Row) -> tuple[int, int]:
        """The sequence with the most of the row's tokens before its outputs, and how many it has."""
        own, known = np.flatnonzero(self._groups == row.group), row.tokens[: -row.outputs]
        if not len(own) or not len(known):
            return 0, 0
        same = self._tokens[own, : len(known)] == known
        lengths = np.minimum(np.where(same.all(1), len(known), same.argmin(1)), self._lengths[own])
        if self.recurrent:
            lengths[lengths < self._lengths[own]] = 0
        return int(own[lengths.argmax()]), int(lengths.max())

    def _cut(self, sequence: int, length: int) -> None:
        if length < self._lengths[sequence]:
            if not llama.llama_memory_seq_rm(self._memory, sequence, length, -1):
                llama.llama_memory_seq_rm(self._memory, sequence, length := 0, -1)
            self._lengths[sequence] = length

    def _release(self, which: np.ndarray) -> None:
        for sequence in np.flatnonzero(which & (self._groups != _NOBODY)).tolist():
            self._cut(sequence, 0)
            self._groups[sequence] = _NOBODY

    def _clear(self) -> None:
        llama.llama_memory_clear(self._memory, True)
        self._groups[:], self._lengths[:] = _NOBODY, 0

    def _decode(self, rows: Sequence[Row], sequences: list[int]) -> np.ndarray:
        entries = iter(
            (row.tokens.item(at), at, sequence, at >= len(row.tokens) - row.outputs)
            for row, sequence in zip(rows, sequences, strict=True)
            for at in range(self._lengths[sequence], len(row.tokens))
        )
        logits, done = np.empty((sum(row.outputs for row in rows), self._size), np.float32), 0
        llama.llama_set_n_threads(self._pointer, threads := team().size, threads)
        while chunk := list(itertools.islice(entries, _PASS)):
            if count := self._run(chunk):
                found = llama.llama_get_logits(self._pointer)
                logits[done : (done := done + count)] = np.ctypeslib.as_array(found, (count, self._size))
        self._lengths[sequences] = [len(row.tokens) for row in rows]
        return logits

    def _run(self, entries: list[tuple[int, int, int, bool]]) -> int:
        """One pass over (token, position, sequence, whether it needs logits). Returns how many do."""
        batch = self._batch
        batch.n_tokens = len(entries)
        for at, entry in enumerate(entries):
            batch.token[at], batch.pos[at], batch.seq_id[at][0], batch.logits[at] = entry
            batch.n_seq_id[at] = 1
        with errors_logged() as errors:
            status = llama.llama_decode(self._pointer, batch)
        if status == _FULL:
            raise _CacheFull("llama.cpp's KV cache is full; raise FOREWORD_CACHE_TOKENS")
        if status:
            raise InternalError(f"llama.cpp failed with status {status}: {''.join(errors[:1])}")
        return sum(entry[-1] for entry in entries)


def _free(pointer: object, batch: object, weights: Weights) -> None:
    """It holds the weights, which must outlive their context."""
    llama.llama_batch_free(batch)
    llama.llama_free(pointer)
