"""What rescorers take and give."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from wfst_asr.arrays import Array
from wfst_asr.decoder.path import Path, Span
from wfst_asr.grammar.matching import Match
from wfst_asr.result import Reason
from wfst_asr.search.segment import Segment

RULES_OUT = {"rules out the readings": -30.0}
"""The costs of a hypothesis that is as good as certain."""


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One thing that may have been said. Its `costs` are negative natural logs, and add up."""

    segment: Segment
    path: Path
    costs: Mapping[str, float] = field(default_factory=dict)
    match: Match | None = None
    """What it means, if it is a sentence of a grammar. Such a hypothesis is a *reading*."""
    reason: Reason | None = None
    """If it is outside the grammar, the reason to give where it wins."""
    evidence: Array | None = None
    """The features from which the calibration gave it its cost."""
    asides: Sequence[Span] = ()
    """Politeness and hesitations, which are left out of `path`."""
    written: Sequence[str | None] = ()
    """Each word as the model itself wrote it, where it did."""
    beside: Sequence[tuple[str, bool]] = ()
    """For other sound: the words that it and the rivals were weighed against, each with whether it is fixed."""

    @property
    def cost(self) -> float:
        return sum(self.costs.values())

    @property
    def words(self) -> list[str]:
        return self.path.words

    @property
    def intent(self) -> str | None:
        return self.match.intent if self.match else None

    @property
    def slots(self) -> Mapping[str, Any]:
        return self.match.slots if self.match else {}

    def with_cost(self, name: str, cost: float) -> Hypothesis:
        """The same, with one more cost."""
        return replace(self, costs={**self.costs, name: cost})


Rescorer = Callable[[Segment, list[Hypothesis]], list[Hypothesis]]
"""It may drop hypotheses, add some, or add to their costs."""


def rescored(segment: Segment, rescorers: Sequence[Rescorer], first: Sequence[Hypothesis] = ()) -> list[Hypothesis]:
    hypotheses = list(first)
    for rescorer in rescorers:
        hypotheses = list(rescorer(segment, hypotheses))
    return hypotheses
