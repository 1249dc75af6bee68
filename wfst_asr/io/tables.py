"""Files of `<id> <the rest>`, as Kaldi has them."""

from __future__ import annotations

import re

from wfst_asr.errors import CorpusError, Place
from wfst_asr.io.files import PathLike, numbered_lines, read_text


def read_table(path: PathLike) -> dict[str, str]:
    table: dict[str, str] = {}
    for number, line in numbered_lines(read_text(path, CorpusError)):
        name, *rest = re.split(r"[ \t]+", line, maxsplit=1)
        if name in table:
            raise CorpusError(
                f"the id '{name}' is listed twice; an id ends at the first space, so write its own as _",
                Place(str(path), number),
            )
        table[name] = "".join(rest)
    if table and all(re.search("[,;|]", name) for name in table):
        raise CorpusError(f"put a space or a tab after each id, in '{next(iter(table))}'", Place(str(path)))
    return table
