"""Formats that users have and that we cannot read. Each is refused by its name, and not misread as a list."""

from __future__ import annotations

import re

from wfst_asr.errors import GrammarError, Place

_REWRITE = "write its sentences in JSGF"
_SIGNS = {
    "a PLS lexicon; give it with --lexicon": r"\A\s*(?:<[?!][^>]*>\s*)*<(?:\w+:)?lexicon[\s>]",
    "a VoiceXML document; save its <grammar> element as a file": r"\A\s*(?:<[?!][^>]*>\s*)*<vxml[\s>]",
    "Microsoft's SAPI 5 XML, which is not read; write it as SRGS": r"\A\s*(?:<[?!][^>]*>\s*)*<GRAMMAR[\s>]",
    f"a Picovoice Rhino context, which is not read; {_REWRITE}": r"^context:[ \t]*\n(?:.*\n)*?[ \t]+expressions:",
    f"Rasa's training data, which is not read; {_REWRITE}": r"^nlu:[ \t]*\n\s*- intent:",
    f"a Snips dataset, which is not read; {_REWRITE}": r"^type: (?:intent|entity)[ \t]*\nname:",
    f"an Alexa interaction model, which is not read; {_REWRITE}": r'\A\s*\{\s*"interactionModel"',
    "JSON, which is not read; put one phrase on each line": r'\A\s*(?:\[\s*["{\[]|\{\s*")',
    f"Rhasspy's sentences.ini, which is not read; {_REWRITE}": r"\A(?:\s*[#;].*\n)*\s*\[[\w.-]+\][ \t]*\n",
    f"BNF, which is not read; {_REWRITE}": r"^[ \t]*<[^<>\n]+>[ \t]*::=",
    f"Nuance's GSL, which is not read; {_REWRITE}": r"\A\s*;GSL2\.0|\A(?:\s*;.*\n)*\s*\.[A-Z]\w*\s*[\[(]",
    f"a Julius grammar, which is not read; {_REWRITE}": r"^S[ \t]*:[ \t]*NS_B\b|^%[ \t]*NS_B\b",
    f"an HTK grammar, which is not read; {_REWRITE}": r"\([ \t]*SENT-START\b",
    "a Thrax grammar; compile it, and give its FST with the symbols": r"^export \w+[ \t]*=",
}
_HEAD_CHARACTERS = 4_000


def refuse_unread_format(text: str, name: str) -> None:
    head = re.sub(r"(?s)<!--.*?-->", "", text[:_HEAD_CHARACTERS])
    for what, sign in _SIGNS.items():
        if re.search(sign, head, re.MULTILINE):
            raise GrammarError(f"this is {what}", Place(name))
