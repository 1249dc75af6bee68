"""What to train, and the steps that get there."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args, get_type_hints

from wfst_asr.errors import AsrError
from wfst_asr.features.cepstra import FrontEnd


@dataclass(frozen=True)
class Recipe:
    """Whatever is None is sized to the data."""

    units: Literal["word", "mono", "di", "tri"] = "tri"
    outputs: Literal["gaussian", "discrete"] = "gaussian"
    features: Literal["mfcc", "lpc"] = "mfcc"
    method: Literal["viterbi", "baum-welch"] = "viterbi"
    """How to re-estimate after the flat start, which always uses Baum-Welch."""
    rate: int | None = None
    states: int | None = None
    """For each phone."""
    tied_states: int | None = None
    gaussians: int | None = None
    codebook: int = 256
    lda: bool | None = None
    perturb: bool | None = None
    """Whether to learn from each recording slowed down and sped up too, as if from more speakers."""
    denoise: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("units", "outputs", "features", "method"):
            if getattr(self, name) not in (allowed := get_args(get_type_hints(Recipe)[name])):
                raise AsrError(f"{name} must be one of {', '.join(allowed)}")
        if (
            self.rate not in (None, 8_000, 16_000)
            or self.states not in (None, 1, 2, 3, 4, 5)
            or not 2 <= self.codebook <= 256
            or self.seed < 0
        ):
            raise AsrError(
                "the rate must be 8000 or 16000, the states 1 to 5, the codebook 2 to 256, and the seed not negative"
            )

    @property
    def tied(self) -> bool:
        return self.units in ("di", "tri")

    def states_for(self, frames_per_phone: float) -> int:
        """Slow speech has room for more states, and gains much from them."""
        return self.states or min(max(round(frames_per_phone / 2.5), 3), 5)

    def speeds(self, utterances: int) -> tuple[float, ...]:
        return (1.0, 0.9, 1.1) if (utterances <= 10_000 if self.perturb is None else self.perturb) else (1.0,)

    def front_end(self, rate: int) -> FrontEnd:
        bands, high = (24, 3_800.0) if rate == 8_000 else (30, 7_600.0)
        return FrontEnd(
            self.features,
            rate,
            rate // 40,
            bands=bands,
            low=64.0,
            high=high,
            round_edges=False,
            denoise=self.denoise,
            silence_share=0.3,
        )


class Step(NamedTuple):
    action: Literal["flat start", "sum over paths", "align", "estimate", "MLLT", "project", "tie", "quantise"]
    gaussians: int = 0
    """For `estimate`, how many to split towards afterwards. For `tie`, the number of tied states."""
    data: Literal["sample", "spoken", "perturbed"] = "spoken"
    """What to learn from: a part of a large corpus, all of it, or all of it at every speed."""


def plan(recipe: Recipe, speech_frames: int, plain_units: int, speeds: int) -> list[Step]:
    tied = recipe.tied
    project = speech_frames >= 30_000 if recipe.lda is None else recipe.lda
    worth = speech_frames * (1 + speeds) / 2  # an utterance at another speed is worth half a new one
    leaves = recipe.tied_states or max(plain_units, min(int(worth**0.5), 6_000))
    gaussians = recipe.gaussians or min(int(1.2 * worth**0.7), 100_000)

    def grow(start: int, target: int, rounds: int, mllt: bool = False) -> list[Step]:
        steps = []
        for turn in range(1, rounds + 1):
            size = int(start * (max(target, start) / start) ** min(turn / (rounds - 1), 1))
            if recipe.method == "baum-welch":
                steps += [Step("sum over paths", size * (turn < rounds))]
            else:
                steps += [Step("estimate", size * (turn < rounds)), Step("estimate"), Step("estimate")] + [
                    Step("align")
                ] * (turn % 2 == 0)
            steps += [Step("MLLT")] * (mllt and turn < 4)
        return [*steps, Step("align")] if steps[-1].action != "align" else steps

    steps = [Step("flat start"), *[Step("sum over paths")] * 3, Step("align")]
    rough = len(steps)
    steps += grow(
        plain_units, min(gaussians, 4 * plain_units) if tied or project else gaussians, 4 if tied or project else 8
    )
    if tied:  # these monophones only have to align the corpus for the tree
        steps = [*(step._replace(data="sample") for step in steps[:-1]), steps[-1]]
    if tied and project:  # context-dependent states make sharper classes for LDA
        steps += [Step("tie", leaves), Step("estimate"), Step("align")]
    if project or tied:
        rough = len(steps)
        steps += [Step("project")] * project + [Step("tie", leaves)] * tied
        steps += grow(leaves if tied else plain_units, gaussians, 6, mllt=project)
    if recipe.outputs == "discrete":
        again = [Step("sum over paths")] if recipe.method == "baum-welch" else [Step("estimate"), Step("align")]
        steps += [Step("quantise"), Step("estimate"), Step("align"), *again * 2]
    steps.append(Step("sum over paths" if recipe.method == "baum-welch" else "estimate"))
    return steps[:rough] + [
        step if step.action in ("align", "MLLT") else step._replace(data="perturbed") for step in steps[rough:]
    ]
