"""The thresholds that decide whether a command is accepted. A model's file carries them."""

from __future__ import annotations

from dataclasses import dataclass

from wfst_asr.errors import AsrError


@dataclass(frozen=True)
class Policy:
    """Costs are negative natural logs, in multiples of `Tuning.cost_unit`. Ratios are in `Tuning.score_unit`s.

    >>> Policy(sensitivity=0.1).accepts(0.8)
    False
    """

    sensitivity: float = 0.5
    """A command is accepted if its confidence is at least 1 minus this."""
    likely: float = 0.2
    """A confidence. A command with this much is `unsure` if it is not accepted, and no rival is twice as likely."""
    surely_wrong: float = 0.01
    """A confidence. Under it, no more evidence is gathered."""
    worth_hearing_again: float = 0.1
    surely_right: float = 0.95
    """Confidences on live scores. Between these two, the whole utterance is scored again."""
    ambiguous_share: float = 0.5
    """A reading that sounds the same as the best, with this share of its probability, makes it `ambiguous`."""

    unfinished_cost: float = 16.0
    """Speech is `unfinished` if getting to the end of a sentence costs this much more than stopping short."""
    shortest_word: float = 0.035
    """Seconds. A word that carries meaning and is shorter was not said."""
    aside_cost: float = 6.0
    """Of a polite phrase at either end. It is compiled into a graph."""
    benefit_of_doubt: float = 2.5
    slight_gain: float = 2.5
    """Costs. The first is the least of a rival that fits no better or, unless it is a contrast, only slightly."""
    long_list: int = 100
    """Entries. In a longer list each is less likely, and so a rival that fits better counts for more."""
    aside_gain: float = 8.0
    """A cost. A restart, a hesitation or a slip is taken to be there if it fits the sound this much better."""

    readings: int = 12
    reading_beam: float = 6.0
    """How many sentences of the grammar are compared, and the cost past which one is not parsed."""
    rivals: int = 10
    rival_beam: float = 10.0
    rival_lattice_beam: float = 4.5
    rival_max_active: int = 280
    """How many rivals are weighed, and the beams, as costs, and the tokens of the search for them."""
    rival_words: int = 40_000
    rival_word_scale: float = 0.6
    """Rivals are made of this many of the commonest words, each searched at this share of its unigram cost."""
    decoder_beam: float = 8.0
    """A cost. An attention decoder is not asked about a rival that has more."""
    wider_beam: float = 1.3
    wider_max_active: float = 4.0
    """Factors, for searching a large grammar again when its best path is in doubt."""

    clear_speech: float | None = None
    """The score of the best phone in speech that noise has begun to mask. With None, all speech counts as clear."""
    shortest_speech: float = 0.06
    """Seconds. With less than this, the result is `no-speech`."""
    background: float = 0.25
    """A ratio. Words whose masking and usual ratio add up to more than this may be only the noise of a room."""
    talk_cost: float = 0.5
    """A ratio: what each frame pays for being other talk, and no part of a command."""
    real_pause: float = 0.3
    """Seconds. Speech that is closer to a command than this is part of it."""
    spotting_cost: float = 3.0
    """Of hearing a word such as "don't" or "and" in other talk."""
    negation_lasts: float = 1.6
    """Seconds. A command that starts this soon after such a word is `negated`."""
    background_decibels: float = 15.0
    """Masked words beside a command, a negation too, are part of the noise if they are this much fainter."""

    def __post_init__(self) -> None:
        if not 0 <= self.sensitivity <= 1:
            raise AsrError("the sensitivity must be from 0 to 1")

    def accepts(self, confidence: float) -> bool:
        return self.sensitivity > 0 and confidence >= 1 - self.sensitivity

    def least_confidence(self, *, is_live: bool) -> float:
        """To be worth a search for rivals. On live scores, a command must stand to be heard again or accepted."""
        return max(self.surely_wrong, min(self.worth_hearing_again, 1 - self.sensitivity) * is_live)

    @property
    def forces_choice(self) -> bool:
        return self.sensitivity == 1


NEURAL_POLICY = Policy(clear_speech=4.0)
LARGE_POLICY = Policy(clear_speech=4.0, surely_wrong=0.001)
CTC_POLICY = Policy(shortest_word=0.0, shortest_speech=0.02, talk_cost=1.0)
