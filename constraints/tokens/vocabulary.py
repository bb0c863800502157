"""What each token of a model spells."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

# Beside code points, a token's units may be a lone byte 0x80–0xFF, at RAW + byte as "surrogateescape"
# writes it, or one of two marks that no text holds.
RAW, END_UNIT, UNUSABLE_UNIT = 0xDC00, 0xD800, 0xD801
FAMILIES = 4  # tokens that start with a space; a letter or digit; anything else; the middle of a character


class Vocabulary:
    """`spellings[i]` is token i's bytes. A token with none (a special one, or padding) is never written."""

    def __init__(self, spellings: Sequence[bytes], end_tokens: Sequence[int], name: str = "") -> None:
        self.end_tokens, self.name = list(end_tokens), name
        self.spellings = [b"" if token in self.end_tokens else text for token, text in enumerate(spellings)]
        self.texts = [text.decode(errors="surrogateescape") for text in self.spellings]
        marked = [text or chr(UNUSABLE_UNIT) for text in self.texts]
        for token in self.end_tokens:
            marked[token] = chr(END_UNIT)
        points = np.frombuffer("".join(marked).encode("utf-32-le", "surrogatepass"), np.int32)
        self.units, letters = np.unique(points, return_inverse=True)  # [U]
        self.letters = letters.astype(np.int32)  # all tokens end to end, as indices into `units`
        self.ends = np.cumsum([len(text) for text in marked], dtype=np.int32)  # [V]
        is_raw = np.add.reduceat((points >= RAW) & (points < 0xE000), np.append(0, self.ends[:-1]))
        self.partial = is_raw > 0  # [V] holds part of a character
        self.writable = np.array([bool(text) for text in self.spellings])  # [V]
        self.numbers = np.arange(len(spellings), dtype=np.int32)  # [V]
        self.ending = np.isin(self.numbers, self.end_tokens)  # [V]

    def __len__(self) -> int:
        return len(self.spellings)

    def spell(self, tokens: Iterable[int]) -> bytes:
        return b"".join(self.spellings[token] for token in tokens)

    @cached_property
    def fingerprint(self) -> str:
        """Stored HMMs record this, so its definition must never change."""
        return hashlib.sha256(b",".join(text.hex().encode() for text in self.spellings)).hexdigest()

    @cached_property
    def lengths(self) -> np.ndarray:
        """[V] in units."""
        return np.diff(self.ends, prepend=0)

    @cached_property
    def trie(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The tokens' prefixes, shortest first: each one's parent and last letter, and each token's own."""
        nodes, keys, going = np.zeros(len(self), np.int64), [np.zeros(1, np.int64)], self.numbers
        for depth in range(self.lengths.max()):
            going = going[self.lengths[going] > depth]
            letters = self.letters[self.ends[going] - self.lengths[going] + depth]
            found, numbers = np.unique(nodes[going] * len(self.units) + letters, return_inverse=True)
            nodes[going] = numbers + sum(map(len, keys))
            keys.append(found)
        parents, letters = np.divmod(np.concatenate(keys), len(self.units))
        return parents.astype(np.uint32), letters.astype(np.uint32), nodes

    @cached_property
    def loose_bytes(self) -> frozenset[int]:
        """Those that some token holds outside a whole character."""
        return frozenset((self.units[(self.units >= RAW) & (self.units < 0xE000)] - RAW).tolist())

    @cached_property
    def byte_tokens(self) -> dict[int, int]:
        """For each byte that is a token by itself, that token."""
        return {text[0]: token for token, text in enumerate(self.spellings) if len(text) == 1}

    @cached_property
    def families(self) -> np.ndarray:
        """[V]: tokens by their first byte. A state treats most tokens of a family alike."""
        of_byte = np.array([0 if chr(b) == " " else 1 if chr(b).isalnum() else 2 for b in range(0x80)])
        of_byte = np.concatenate([of_byte, np.full(0x40, 3), np.full(0x40, 2)]).astype(np.int32)
        return of_byte[[text[0] if text else 0 for text in self.spellings]]
