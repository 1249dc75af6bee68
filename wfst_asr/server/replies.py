"""Results and errors as the JSON that Vosk's clients expect."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wfst_asr.errors import AsrError
from wfst_asr.grammar.read import TYPED
from wfst_asr.result import Result
from wfst_asr.server.config import Config

Reply = dict[str, Any]


def final_reply(results: Sequence[Result], config: Config) -> Reply:
    """One message gets one reply, so if several utterances ended in it, they are joined and also listed."""
    accepted = [result for result in results if result.ok] or results[-1:] or [Result("no-speech")]
    reply = _shown(_joined(accepted), config)
    if len(accepted) > 1:
        reply["utterances"] = [_shown(result, config) for result in accepted]
    if not config.alternatives:
        return reply
    others = accepted[0].alternatives[1:] if len(accepted) == 1 and accepted[0].ok else ()
    return reply | {"alternatives": [reply, *(_shown(other, config) for other in others)]}


def _joined(results: Sequence[Result]) -> Result:
    """No one of their meanings is the meaning of them all."""
    if len(results) == 1:
        return results[0]
    words, confidence = [word for one in results for word in one.words], min(one.confidence for one in results)
    whole = Result("ok", words, confidence=confidence, start=results[0].start, end=results[-1].end)
    return replace(whole, written=" ".join(one.written for one in results))


def error_reply(error: AsrError) -> Reply:
    place = error.place
    return {"error": str(error)} | (
        {"line": place.line, "column": place.column} if place and place.file == TYPED and place.line else {}
    )


def _shown(result: Result, config: Config) -> Reply:
    shown: Reply = {
        "text": result.text,
        "status": result.status,
        "intent": result.intent,
        "slots": result.slots,
        "confidence": result.confidence,
        "written": result.written,
        "tags": list(result.tags),
        "start": result.start,
        "end": result.end,
    }
    shown |= result.turn_json()
    if result.error:
        shown |= {"error": result.error}
    if result.reason:
        shown |= {"reason": result.reason, "heard": result.heard}
    if result.alternatives and (result.reason or not config.alternatives):  # Vosk's clients act on "alternatives"
        shown["readings"] = [_shown(one, config) for one in result.alternatives]
    words = [{"word": one.word, "start": one.start, "end": one.end, "conf": one.confidence} for one in result.words]
    return shown | ({"result": words} if config.words and words else {})
