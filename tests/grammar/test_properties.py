"""Random grammars against a matcher that shares no code with the compiler, and fuzzing."""

import random
from itertools import product

import pytest
from helpers import ROOT, jsgf

import wfst_asr as asr
from wfst_asr.fst.openfst import to_fst
from wfst_asr.grammar.read import fst_grammar

LONGEST = 5


def expansion(chance, depth):
    kind = chance.choice(
        ["word"] * 3 + ["rule", "null"] + ["series", "series", "choice", "choice", "repeat", "tag"] * (depth > 0) * 2
    )
    if kind in ("series", "choice"):
        return kind, [expansion(chance, depth - 1) for _ in range(chance.randint(2, 3))]
    if kind in ("repeat", "tag"):
        return kind, (expansion(chance, depth - 1), chance.choice([(0, 1), (0, None), (1, None)]))
    return kind, chance.choice({"word": "ab", "rule": "xyz", "null": ["NULL", "NULL", "VOID"]}[kind])


def written(node, abnf):
    kind, value = node
    if kind in ("series", "choice"):
        return "(" + (" " if kind == "series" else " | ").join(written(part, abnf) for part in value) + ")"
    if kind == "tag":
        return f"({written(value[0], abnf)} {{t}})"
    if kind == "repeat":
        body, (least, most) = written(value[0], abnf), value[1]
        return f"[{body}]" if most else f"({body} <{least}->)" if abnf else f"({body}{'*+'[least]})"
    return value if kind == "word" else f"${value}" if abnf else f"<{value}>"


def strings(node, known):
    """All strings of a node up to LONGEST, given those found so far for each rule."""
    kind, value = node

    def join(left, right):
        return {one + other for one in left for other in right if len(one + other) <= LONGEST}

    if kind == "choice":
        return set().union(*(strings(part, known) for part in value))
    if kind == "series":
        found = {""}
        for part in value:
            found = join(found, strings(part, known))
        return found
    if kind == "tag":
        return strings(value[0], known)
    if kind == "repeat":
        found = once = strings(value[0], known)
        for _ in range(0 if value[1][1] else LONGEST):
            found = found | join(found, once)
        return found | ({""} if value[1][0] == 0 else set())
    return {value} if kind == "word" else known[value] if kind == "rule" else {""} if value == "NULL" else set()


@pytest.mark.parametrize("abnf", [False, True])
def test_random_grammars_accept_exactly_their_languages(abnf):
    compiled = recursive = 0
    for seed in range(300):
        chance = random.Random(seed)
        rules = {name: expansion(chance, 2) for name in "xyz"}
        text = "".join(
            f"{'$' + name if abnf else f'<{name}>'} = {written(body, abnf)};\n" for name, body in rules.items()
        )
        try:
            grammar = (
                asr.parse_grammar("#ABNF 1.0;\nlanguage en; root $x;\n" + text) if abnf else jsgf("public " + text)
            )
        except asr.AsrError as error:
            assert "embeds itself" in str(error)
            continue
        known, before = {name: set() for name in rules}, None
        while known != before:
            before, known = known, {name: strings(body, known) for name, body in rules.items()}
        optimised = fst_grammar(to_fst(grammar.acceptor(), grammar.words))
        for letters in (letters for length in range(LONGEST + 1) for letters in product("ab", repeat=length)):
            match = grammar.parse(letters)
            assert match.ok == ("".join(letters) in known["x"]), (text, letters)
            assert optimised.parse(letters).cost == pytest.approx(match.cost, abs=5e-3), (text, letters)
        compiled, recursive = compiled + 1, recursive + any(tag.op == 13 for tag in grammar.tags)
    assert compiled > 150 and recursive > 20


SEEDS = {
    "jsgf": (ROOT / "grammars/home.jsgf").read_text(),
    "xml": (ROOT / "grammars/menu.grxml").read_text(),
    "abnf": '#ABNF 1.0;\nlanguage en; root $a; meta "x" is "y";\n'
    'public $a = /2/ go $b <1-3 /0.5/> {out.x = rules.b} | [stop]!en; $b = "up" | $GARBAGE;',
    "fsg": "FSG_BEGIN g\nNUM_STATES 3\nSTART_STATE 0\nFINAL_STATE 2\n"
    "TRANSITION 0 1 0.5 go\nTRANSITION 1 2 1.0\nTRANSITION 1 1 0.5 on\nFSG_END",
}


@pytest.mark.parametrize("kind", SEEDS)
def test_a_mangled_grammar_compiles_or_gets_a_message(kind):
    chance, outcomes = random.Random(0), set()
    for _ in range(400):
        text = SEEDS[kind]
        for _ in range(chance.randint(1, 3)):
            at, source = chance.randrange(len(text)), chance.randrange(len(text))
            insert = chance.choice(["", text[source : source + 9], *'<>{}()[]|*+/";=$\\\n-.09²é'])
            text = text[:at] + insert + text[at + chance.choice([0, 1, 6]) :]
        try:
            grammar = asr.parse_grammar(text)
            grammar.acceptor()
            grammar.parse("go up")
            outcomes.add("compiled")
        except asr.AsrError as error:
            assert str(error).startswith("grammar")
            outcomes.add("refused")
    assert outcomes == {"compiled", "refused"}
