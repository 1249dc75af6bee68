"""How a grammar does on labelled recordings, each heard as `listen` and the server would hear it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from wfst_asr.io.audio import Audio, audio_blocks
from wfst_asr.recognizer.labels import MARKS, Label, Mark, mark
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.result import Result
from wfst_asr.tasks.command import only_command

SENSITIVITIES = 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1.0


class Marked(NamedTuple):
    id: str
    commands: Sequence[Label]
    results: Sequence[Result]
    sweep: Mapping[float, Mark]
    """By sensitivity."""

    @property
    def mark(self) -> Mark:
        return mark(self.commands, self.results)

    @property
    def expected(self) -> dict[str, Any]:
        each = [one.to_json() for one in self.commands or [Label(accepted=False)]]
        return {"commands": each} if each[1:] else each[0]

    @property
    def confusions(self) -> list[tuple[str, str]]:
        if self.mark == "wrong":
            pairs = zip(self.commands, (one for one in self.results if one.ok), strict=False)
            return [pair for label, result in pairs for pair in label.confusions(result)]
        wanted = "; ".join(one.intent or one.text or "a command" for one in self.commands)
        got = only_command(self.results)
        return [(wanted or "no-match", got.intent or got.text or ": ".join(filter(None, [got.status, got.reason])))]


def marker(recognizer: Recognizer, rate: int | None = None) -> Callable[[tuple[str, Audio, Sequence[Label]]], Marked]:
    """A function that hears and marks one recording. Arrays are at `rate`."""
    others, own_rate = [recognizer.with_sensitivity(one) for one in SENSITIVITIES], recognizer.model.scorer.rate

    def marked(recording: tuple[str, Audio, Sequence[Label]]) -> Marked:
        name, audio, commands = recording

        def heard(by: Recognizer) -> list[Result]:
            stream, blocks = by.stream(), audio_blocks(audio, own_rate, source_rate=rate)
            return [result for block in blocks for result in stream.feed(block)] + stream.finish()

        runs, sweep = [heard(recognizer)], {}
        for other in others:  # it is heard again only where some result would change sides
            policy = other.task.policy
            same = (run for run in runs if all(policy.accepts(one.confidence) == one.ok for one in run))
            if (results := next(same, None)) is None:
                runs.append(results := heard(other))
            sweep[policy.sensitivity] = mark(commands, results)
        return Marked(name, commands, runs[0], sweep)

    return marked


def summary(marked: Sequence[Marked], most_confusions: int = 10) -> dict[str, Any]:
    def counts(marks: Sequence[Mark]) -> dict[str, int]:
        return {name: marks.count(name) for name in MARKS}

    failures = [one for one in marked if one.mark != "right"]
    confusions = Counter(pair for one in failures for pair in one.confusions).most_common(most_confusions)
    return {
        "recordings": len(marked),
        **counts([one.mark for one in marked]),
        "failures": [
            {"id": one.id, "mark": one.mark.removesuffix("s"), "expected": one.expected}
            | {"got": only_command(one.results).to_json()}
            for one in failures
        ],
        "confusions": [{"expected": wanted, "got": found, "count": count} for (wanted, found), count in confusions],
        "sweep": [{"sensitivity": level, **counts([one.sweep[level] for one in marked])} for level in SENSITIVITIES],
    }
