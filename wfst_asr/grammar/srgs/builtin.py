"""VoiceXML's built-in types. Each is a grammar in the package's `builtin` folder; those of keys are in `keys`."""

from __future__ import annotations

import re
from datetime import date
from pathlib import Path
from typing import NamedTuple

from wfst_asr.errors import GrammarError, Place, some_of
from wfst_asr.io.files import read_text

SCHEME = "builtin:"
FOLDER = Path(__file__).parents[1] / "builtin"
CARRIERS = "carriers"

_LENGTHS = {"length", "minlength", "maxlength"}
_PARAMETERS = {"digits": _LENGTHS, "spelling": _LENGTHS, "boolean": {"y", "n"}, "date": {"today"}}
_ALIASES = {"alphanum": "spelling", "alphanumeric": "spelling"}


class Builtin(NamedTuple):
    """What a URI such as `builtin:grammar/digits?length=4` names."""

    name: str
    is_keys: bool
    parameters: dict[str, str]

    @classmethod
    def of(cls, uri: str, place: Place) -> Builtin:
        path, _, query = uri.removeprefix(SCHEME).partition("?")
        name = re.sub("^(grammar|speech|voice|dtmf)/", "", path)
        given = {key: value for key, _, value in (part.partition("=") for part in re.split("[;&]", query) if part)}
        found = cls(_ALIASES.get(name, name), path.startswith("dtmf/"), given)
        if found.name not in (known := {file.stem for file in found.file.parent.glob("*.gram")}):
            listed = some_of(sorted(known - {CARRIERS}))
            raise GrammarError(f"there is no '{uri[:80]}'; {found.home} has {listed}", place)
        allowed, numbers = _PARAMETERS.get(found.name, set()), (given[key] for key in given if key != "today")
        if not (given.keys() <= allowed and all(re.fullmatch("[0-9]{1,3}", value) for value in numbers)):
            takes = f"only numbers for {some_of(sorted(allowed))}" if allowed else "no parameters"
            raise GrammarError(f"{found.home}{found.name} takes {takes}, not '{query[:80]}'", place)
        least, most = found.lengths
        if (
            not int(given.get("minlength", 0))
            <= least
            <= (999 if most is None else most)
            <= int(given.get("maxlength", 999))
        ):
            raise GrammarError(f"the lengths in '{query[:80]}' conflict", place)
        if given.get("y", "1") == given.get("n", "2"):
            raise GrammarError(f"yes and no have the same key in '{query[:80]}'", place)
        try:
            given |= (
                {"today": date.fromisoformat(given["today"]).isoformat().replace("-", "")} if "today" in given else {}
            )
        except ValueError:
            raise GrammarError(f"today is written as 20270131, not as in '{query[:80]}'", place) from None
        return found

    @property
    def home(self) -> str:
        return f"{SCHEME}{'dtmf' if self.is_keys else 'grammar'}/"

    @property
    def file(self) -> Path:
        return FOLDER / ("keys" * self.is_keys) / f"{Path(self.name).name}.gram"

    @property
    def lengths(self) -> tuple[int, int | None]:
        """The fewest characters, and the most."""
        given = self.parameters
        most = given.get("length", given.get("maxlength"))
        return int(given.get("length", given.get("minlength", 1))), int(most) if most else None

    @property
    def keys_uri(self) -> str | None:
        """Of the same type on the keypad, if it has that form."""
        keys, query = self._replace(is_keys=True), ";".join(map("=".join, self.parameters.items()))
        return f"{keys.home}{self.name}?{query}".rstrip("?") if keys.file.exists() else None

    @property
    def text(self) -> str:
        """Its ABNF."""
        text, given = read_text(self.file), self.parameters
        yes, no = (" ".join(given.get(key, usual)) for key, usual in (("y", "1"), ("n", "2")))
        text = text.replace("1 {out = true} | 2 {out = false}", f"{yes} {{out = true}} | {no} {{out = false}}")
        return text.replace("today = null", f"today = {given.get('today', 'null')}")
