"""A CTC model's tokens, and every way that they spell a word.

The lexicon spells words in letters, so L∘G is built as for any model. `respelled` then reads each run of letters
that is a piece as one arc. However many ways a word has, that is linear in its length.
"""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wfst_asr.arrays import Array, ranges
from wfst_asr.fst.table import ARC, ArcTable
from wfst_asr.phones import POSITIONS, PhoneSet, Position

WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"
DELIMITER = "|"
_SPECIAL = re.compile(r"<.+>|\[.+\]|#[0-9]+|")
_MOST_COPIED_ARCS = 500_000


@dataclass(frozen=True, eq=False)
class Pieces:
    tokens: Sequence[str]
    """One for each column of the scores. `▁` starts a word, or else `|` ends one."""
    blank: int

    @cached_property
    def punctuation(self) -> list[int]:
        """Nobody says these, so they count as blanks."""
        return [
            unit
            for unit, token in enumerate(self.tokens)
            if (signs := token.removeprefix(WORD_START))
            and unit != self.blank
            and all(unicodedata.category(sign)[0] == "P" and sign not in "'’-" for sign in signs)
        ]

    @cached_property
    def units(self) -> Array:
        """Of each phone. A letter that occurs only inside pieces has -1."""
        return np.array([*self._spoken, *[-1] * (len(self.phones.names) - len(self._spoken))], np.int32)

    @cached_property
    def phones(self) -> PhoneSet:
        names = [self.tokens[unit] for unit in self._spoken]
        inner = {letter for name in names[1:] for letter in name.lower()} - {name.lower() for name in names}
        return PhoneSet((*names, *sorted(inner)), (names[0],))

    @cached_property
    def letters(self) -> dict[str, str]:
        """The phone that the lexicon uses for each small letter."""
        return {name.lower(): name for name in sorted(self.phones.names[1:]) if len(name.lower()) == 1}

    @cached_property
    def delimiter(self) -> str:
        return DELIMITER if DELIMITER in self.letters and WORD_START not in self.letters else ""

    def letters_of(self, phones: Sequence[int]) -> tuple[int, ...]:
        index, names = self.phones.index, self.phones.names
        return tuple(index[self.letters[letter]] for phone in phones for letter in names[phone].lower())

    def can_spell(self, letters: str) -> bool:
        if len(self._spoken) == len(self.phones.names):  # each letter is a piece
            return True
        ends = {0}
        for end in range(1, len(letters) + 1):
            ends |= {end for start in ends if letters[start:end] in self._spellings}
        return len(letters) in ends

    def respelled(self, letters: ArcTable) -> ArcTable:
        """A transducer that reads letters, as one that reads pieces. Its states keep their numbers."""
        return _with_blanks_between_repeats(self._in_pieces(letters))

    def version_1_fingerprint(self) -> str:
        """The one in graphs of format 1, whose C had an entry for each pair of letters."""
        units = [self.blank, *(unit for unit, token in enumerate(self.tokens) if len(token) == 1)]
        count, phone, none = len(units), np.arange(len(units)), np.full(len(units), -1)
        after_blank = np.c_[np.full(count, self.blank), units, none]
        table = np.tile((count + phone)[None, :, None], (count, 1, POSITIONS))
        table[:, :, Position.BEGIN] = table[:, :, Position.FILLER] = phone
        table[phone[1:], phone[1:], : Position.FILLER] = 2 * count + phone[1:, None]
        table[:, 0] = 0
        arrays = np.pad(table.reshape(count, -1), ((0, 0), (1, 0))), np.c_[units, none, none], after_blank, after_blank
        names = " ".join(self.tokens[unit] for unit in units).encode()
        return hashlib.sha256(names + b"".join(array.astype(np.int32).tobytes() for array in arrays)).hexdigest()[:16]

    @cached_property
    def _spoken(self) -> list[int]:
        unsaid = {self.blank, *self.punctuation}
        said = (unit for unit, token in enumerate(self.tokens) if unit not in unsaid and not _SPECIAL.fullmatch(token))
        return [self.blank, *said]

    @cached_property
    def _spellings(self) -> frozenset[str]:
        return frozenset(self.tokens[unit].lower() for unit in self._spoken)

    @cached_property
    def _trie(self) -> tuple[Array, Array, Array]:
        """Its edges in order, each as parent × phones + letter; the node that each leads to; the node of each piece."""
        edges, node_of = dict[int, int](), [0]
        for phone in range(1, len(self._spoken)):
            node = 0
            for letter in self.letters_of([phone]):
                node = edges.setdefault(node * len(self.phones.names) + letter, len(edges) + 1)
            node_of.append(node)
        keys = np.array(list(edges), np.int64)
        return np.sort(keys), keys.argsort() + 1, np.array(node_of)

    def _in_pieces(self, table: ArcTable) -> ArcTable:
        """Walk the transducer and the trie of pieces together, from every state at once."""
        (keys, children, node_of), (phone, position) = self._trie, np.divmod(table.arcs["input"] - 1, POSITIONS)
        by_node, is_letter = node_of.argsort(), position != Position.FILLER  # epsilon counts as a filler here
        kept = ~is_letter & (phone < len(node_of))
        sources, found = [table.sources[kept]], [table.arcs[kept]]
        arc = np.flatnonzero(is_letter)
        origin, node, so_far = table.sources[arc], np.zeros(len(arc), np.int64), np.zeros(len(arc), ARC)
        while len(arc):
            key = node * len(self.phones.names) + phone[arc]
            live = keys[at := keys.searchsorted(key).clip(max=len(keys) - 1)] == key
            arc, origin, node, so_far = arc[live], origin[live], children[at[live]], so_far[live]
            so_far["input"] |= position[arc]  # BEGIN and END are bits
            so_far["output"] += table.arcs["output"][arc]
            so_far["cost"] += table.arcs["cost"][arc]
            so_far["target"] = table.arcs["target"][arc]

            low, high = (node_of[by_node].searchsorted(node, side) for side in ("left", "right"))
            whole = so_far.repeat(high - low)  # pieces that differ only in case end at the same node
            whole["input"] += 1 + by_node[ranges(low, high - low)] * POSITIONS
            sources.append(origin.repeat(high - low))
            found.append(whole)

            onward = np.diff(table.first)[so_far["target"]] * (so_far["input"] & Position.END == 0)
            arc = ranges(table.first[so_far["target"]], onward)
            origin, node, so_far = origin.repeat(onward), node.repeat(onward), so_far.repeat(onward)
        return _table_of(table.start, table.final, np.concatenate(sources), np.concatenate(found))


def _with_blanks_between_repeats(table: ArcTable) -> ArcTable:
    """An arc whose piece could come again at once leads to a copy of its target, where that takes a blank first.

    Past a limit, the states with the most arcs get no copies. Only a large vocabulary has such states, and there a
    word's cost keeps one piece from being read as two.
    """
    (phone, position), targets = np.divmod(table.arcs["input"] - 1, POSITIONS), table.arcs["target"].astype(np.int64)
    is_piece, sizes = position != Position.FILLER, np.diff(table.first)
    leaving, entering = table.sources.astype(np.int64) << 32 | phone, targets << 32 | phone
    clashes = np.intersect1d(leaving[is_piece], entering[is_piece])
    by_size = clashes[np.argsort(sizes[clashes >> 32], kind="stable")]
    clashes = np.sort(by_size[np.cumsum(sizes[by_size >> 32]) <= _MOST_COPIED_ARCS + len(table.arcs)])
    arcs, states, copies = table.arcs.copy(), clashes >> 32, table.state_count + np.arange(len(clashes))
    moved = is_piece & np.isin(entering, clashes)
    arcs["target"][moved] = table.state_count + clashes.searchsorted(entering[moved])

    copied = ranges(table.first[states], sizes[states])
    other = ~(is_piece[copied] & (leaving[copied] == clashes.repeat(sizes[states])))
    inside = np.isin(clashes, leaving[is_piece & (position & Position.BEGIN == 0)])  # between words there are fillers
    blanks = np.zeros(inside.sum(), ARC)
    blanks["input"], blanks["target"] = 1 + Position.INTERNAL, states[inside]
    return _table_of(
        table.start,
        np.r_[table.final, table.final[states]],
        np.r_[table.sources, copies.repeat(sizes[states])[other], copies[inside]],
        np.concatenate([arcs, arcs[copied[other]], blanks]),
    )


def _table_of(start: int, final: Array, sources: Array, arcs: Array) -> ArcTable:
    return ArcTable.build(start=start, final=final, source=sources, **{name: arcs[name] for name in ARC.names or ()})
