"""A telephone menu of five turns: python examples/phone_menu.py CALL.wav

The recording stands in for the caller's side of a line. Each answer may be spoken or keyed.
"""

import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

import wfst_asr as asr
from wfst_asr.io.audio import read_audio

RATE = 8_000
YES_OR_NO = "builtin:grammar/boolean"
AGENT = """#ABNF 1.0;
language en; root $agent;
$agent = [(speak | talk) to (a | an)] (agent | operator | representative);"""
MENU = """#ABNF 1.0;
language en; tag-format <semantics/1.0-literals>; root $menu;
$menu = (pay [a bill | my bill] | make a payment) {pay} | [my] balance {balance};"""
MENU_KEYS = """#ABNF 1.0;
mode dtmf; tag-format <semantics/1.0-literals>; root $menu;
$menu = 1 {pay} | 2 {balance};"""


class WantsAgent(Exception):
    pass


@cache
def recognizer_for(*grammars: str) -> asr.Recognizer:
    """The caller may ask for an agent at any turn."""
    answers = {f"answer {at}": asr.parse_grammar(one) if "#ABNF" in one else one for at, one in enumerate(grammars)}
    return asr.Recognizer(asr.any_of(agent=asr.parse_grammar(AGENT), **answers))


class Call:
    def __init__(self, blocks: Iterable[Any]) -> None:
        self._blocks = iter(blocks)

    def ask(self, prompt: str, *grammars: str) -> Any:
        """The value of the answer. After three tries, the call goes to an agent."""
        for _ in range(3):
            result = self._hear(prompt, *grammars)
            if result.reason == "unsure":
                likeliest = result.alternatives[0]
                if self._hear(f"Did you say {likeliest.text}?", YES_OR_NO).slots.get("boolean"):
                    result = likeliest
            if result.grammar == "agent":
                break
            if result.ok:
                return next(iter(result.slots.values()))
            print("Sorry, that is not possible." if result.reason == "out of range" else "Sorry, I did not get that.")
        raise WantsAgent

    def _hear(self, prompt: str, *grammars: str) -> asr.Result:
        print(prompt)
        stream = recognizer_for(*grammars).stream(RATE, endpointing=asr.Endpointing(no_input=5))
        for block in self._blocks:
            if results := stream.feed(block):
                return results[0]
        return (*stream.finish(), asr.Result("no-speech"))[0]


def menu(call: Call) -> str:
    task = call.ask("Say pay a bill or press 1. Say balance or press 2.", MENU, MENU_KEYS)
    account = call.ask("What is your account number? It has eight digits.", "builtin:grammar/digits?length=8")
    born = call.ask("What is your date of birth?", "builtin:grammar/date")
    if task == "balance":
        return f"Here is the balance of account {account}, born {born}."
    amount = call.ask("How much would you like to pay?", "builtin:grammar/currency")
    if call.ask(f"Shall I pay {amount}?", YES_OR_NO):
        return f"Paid {amount} from account {account}, born {born}."
    return "Nothing was paid."


if __name__ == "__main__":
    line = read_audio(sys.argv[1], RATE)
    try:
        print(menu(Call(line[start : start + 160] for start in range(0, len(line), 160))))
    except WantsAgent:
        print("Putting you through to an agent.")
