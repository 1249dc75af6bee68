"""VoiceXML's built-in types. Each is a grammar in the package's `builtin` folder."""

from __future__ import annotations

import re
from pathlib import Path

from wfst_asr.errors import GrammarError, Place, some_of
from wfst_asr.io.files import read_text

SCHEME = "builtin:"
FOLDER = Path(__file__).parents[1] / "builtin"

_LENGTHS = {"length", "minlength", "maxlength"}
_PARAMETERS = {"digits": _LENGTHS, "spelling": _LENGTHS, "boolean": {"y", "n"}}
"""Those of `boolean` name telephone keys, and change nothing that is spoken."""
_ALIASES = {"alphanum": "spelling", "alphanumeric": "spelling"}


def builtin_text(uri: str, place: Place) -> str:
    """The ABNF for a URI such as `builtin:grammar/digits?length=4`."""
    path, _, query = uri.removeprefix(SCHEME).partition("?")
    name, known = re.sub("^(grammar|speech|voice)/", "", path), sorted(file.stem for file in FOLDER.glob("*.gram"))
    if (name := _ALIASES.get(name, name)) not in known:
        raise GrammarError(f"there is no '{uri[:80]}'; builtin:grammar/ has {some_of(known)}", place)
    given = {key: value for key, _, value in (part.partition("=") for part in re.split("[;&]", query) if part)}
    allowed = _PARAMETERS.get(name, set())
    if not (given.keys() <= allowed and all(re.fullmatch("[0-9]{1,3}", value) for value in given.values())):
        takes = f"only numbers for {some_of(sorted(allowed))}" if allowed else "no parameters"
        raise GrammarError(f"builtin:grammar/{name} takes {takes}, not '{query[:80]}'", place)
    least, most = given.get("length", given.get("minlength", "1")), given.get("length", given.get("maxlength", ""))
    if not int(given.get("minlength", 0)) <= int(least) <= int(most or 999) <= int(given.get("maxlength", 999)):
        raise GrammarError(f"the lengths in '{query[:80]}' conflict", place)
    text = read_text(FOLDER / f"{name}.gram").replace("<1->", f"<{least}-{most}>")
    # "Double l" takes one turn of the repeat and gives two letters, so it cannot be counted.
    return text.replace("| /2/ $doubled", "") if given else text
