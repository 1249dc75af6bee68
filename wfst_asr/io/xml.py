"""Users' XML, as a tree that knows its lines. Nothing is ever expanded or fetched."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from wfst_asr.errors import AsrError, Place

MAX_NESTING = 100


@dataclass
class Element:
    name: str
    """Bare for those in the root's namespace; any other has its namespace and a space in front."""
    attributes: dict[str, str]
    place: Place
    content: list[Element | str] = field(default_factory=list)

    @property
    def children(self) -> list[Element]:
        return [part for part in self.content if isinstance(part, Element) and " " not in part.name]

    @property
    def text(self) -> str:
        return "".join(part for part in self.content if isinstance(part, str))


def parse_xml(text: str, name: str, error: type[AsrError]) -> tuple[Element, str]:
    """The root and its namespace. Expat loads no DTD unless asked to, and entities of any kind are refused."""
    parser = expat.ParserCreate("utf-8", " ")
    stack = [Element("", {}, Place(name))]
    own_namespace: list[str] = []
    text, blank_lines = text.lstrip(), text[: len(text) - len(text.lstrip())].count("\n")

    def place() -> Place:
        return Place(name, parser.CurrentLineNumber + blank_lines, parser.CurrentColumnNumber + 1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_NESTING:
            raise error(f"nested past the limit of {MAX_NESTING} levels", place())
        namespace, _, bare = tag.rpartition(" ")
        own_namespace[:] = own_namespace or [namespace]
        element = Element(bare if namespace == own_namespace[0] else f"{namespace} {bare}", attributes, place())
        stack[-1].content.append(element)
        stack.append(element)

    def characters(data: str) -> None:
        content = stack[-1].content
        content.append(content.pop() + data if content and isinstance(content[-1], str) else data)  # type: ignore[operator]

    def refuse_entity(entity: str, *_: object) -> NoReturn:
        raise error(
            f"the XML entity '{entity}' is refused: the limit is none, so nothing is expanded or fetched", place()
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.CharacterDataHandler = start, characters
    parser.EndElementHandler = lambda _: stack.pop()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(text.encode(errors="replace"), True)
    except expat.ExpatError as cause:
        raise error(
            f"malformed XML: {expat.ErrorString(cause.code)}", Place(name, cause.lineno + blank_lines, cause.offset + 1)
        ) from None
    return next(part for part in stack[0].content if isinstance(part, Element)), own_namespace[0]
