"""The XML form of SRGS."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.rules import Expansion, check_nesting, choice, repeat, series, weight_of
from wfst_asr.grammar.srgs.document import SPECIAL_RULES, Document

_SRGS = "http://www.w3.org/2001/06/grammar"
_XML = "http://www.w3.org/XML/1998/namespace"
_DECLARATIONS = {
    f"{_XML} lang": "language",
    f"{_XML} base": "base",
    "mode": "mode",
    "root": "root",
    "tag-format": "tag-format",
}


@dataclass
class _Element:
    name: str
    """Bare for SRGS's own elements; any other has its namespace and a space in front."""
    attributes: dict[str, str]
    place: Place
    content: list[_Element | str] = field(default_factory=list)

    @property
    def children(self) -> list[_Element]:
        return [part for part in self.content if isinstance(part, _Element) and " " not in part.name]

    @property
    def text(self) -> str:
        return "".join(part for part in self.content if isinstance(part, str))

    def required(self, attribute: str) -> str:
        if attribute not in self.attributes:
            raise GrammarError(f"<{self.name}> needs the attribute '{attribute}'", self.place)
        return self.attributes[attribute]


def grxml_document(text: str, name: str) -> Document:
    root, lapses = _parse(text, name)
    if root.name != "grammar":
        raise GrammarError(f'the root element should be <grammar xmlns="{_SRGS}">', root.place)
    if "version" not in root.attributes:
        lapses.append(('<grammar> needs version="1.0"', root.place))
    if root.attributes.get("version", "1.0") != "1.0":
        raise GrammarError('only version="1.0" is known', root.place)
    declared = {
        key: root.attributes[attribute] for attribute, key in _DECLARATIONS.items() if attribute in root.attributes
    }
    document = Document(name, "application/srgs+xml", text, declared, lapses=lapses)
    for element in root.children:
        if element.name == "rule":
            if not (items := _contents(element, document)):
                raise GrammarError("the rule is empty", element.place)
            document.define(
                element.required("id"), series(items), element.attributes.get("scope") == "public", element.place
            )
        elif element.name == "lexicon":
            document.skip_lexicon(element.required("uri"), element.place)
        elif element.name == "tag":
            document.header_tags.append((element.place.line, element.text))
        elif element.name == "meta" and element.attributes.get("name") == "base":
            declared["meta-base"] = element.required("content")
        elif element.name not in ("meta", "metadata"):
            raise GrammarError(f"<{element.name}> cannot stand outside a rule", element.place)
    return document


def _contents(parent: _Element, document: Document) -> list[Expansion]:
    items: list[Expansion] = []
    for part in parent.content:
        if isinstance(part, str):
            items += [document.tokens(word, parent.place) for word in part.replace('"', " ").split()]
        elif " " in part.name:
            document.notes.append(
                f"{part.place}: <{part.name.rpartition(' ')[2]}> is not SRGS, and is ignored with its content"
            )
        elif part.name != "example":
            items.append(_expansion(part, document))
    return items


def _expansion(element: _Element, document: Document) -> Expansion:
    attributes, place = element.attributes, element.place
    match element.name:
        case "token":
            return document.tokens(element.text, place)
        case "tag":
            return document.tag(element.text, place)
        case "ruleref" if attributes.get("special") in SPECIAL_RULES:
            return _tagged(SPECIAL_RULES[attributes["special"]], element, document)
        case "ruleref":
            return _tagged(document.refer(element.required("uri"), attributes.get("type"), place), element, document)
        case "one-of":
            items = element.children
            if not items or element.text.strip() or any(item.name != "item" for item in items):
                raise GrammarError("<one-of> must hold <item> elements and nothing else", place)
            weights = [weight_of(item.attributes.get("weight", "1"), item.place) for item in items]
            return _tagged(choice([_expansion(item, document) for item in items], weights), element, document)
        case "item":
            body = _tagged(series(_contents(element, document)), element, document)
            return (
                repeat(body, attributes["repeat"], attributes.get("repeat-prob"), place)
                if "repeat" in attributes
                else body
            )
    raise GrammarError(f"<{element.name}> cannot stand inside a rule", place)


def _tagged(body: Expansion, element: _Element, document: Document) -> Expansion:
    """Drafts of SRGS had the tag as an attribute."""
    if "tag" not in element.attributes:
        return body
    document.lapses.append(("a tag is written as a <tag> element, not as an attribute", element.place))
    return series([body, document.tag(element.attributes["tag"], element.place)])


def _parse(text: str, name: str) -> tuple[_Element, list[tuple[str, Place]]]:
    """Expat loads no DTD and no external entity unless asked to. Entities of any kind are refused."""
    parser = expat.ParserCreate("utf-8", " ")
    stack = [_Element("", {}, Place(name))]
    own_namespace: list[str] = []
    lapses: list[tuple[str, Place]] = []
    text, blank_lines = text.lstrip(), text[: len(text) - len(text.lstrip())].count("\n")

    def place() -> Place:
        return Place(name, parser.CurrentLineNumber + blank_lines, parser.CurrentColumnNumber + 1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        check_nesting(len(stack), place())
        namespace, _, bare = tag.rpartition(" ")
        own_namespace[:] = own_namespace or [namespace]
        if len(stack) == 1 and namespace != _SRGS:
            lapses.append((f'the root element should be <grammar xmlns="{_SRGS}">', place()))
        element = _Element(bare if namespace == own_namespace[0] else f"{namespace} {bare}", attributes, place())
        stack[-1].content.append(element)
        stack.append(element)

    def characters(data: str) -> None:
        content = stack[-1].content
        content.append(content.pop() + data if content and isinstance(content[-1], str) else data)  # type: ignore[operator]

    def refuse_entity(entity: str, *_: object) -> NoReturn:
        raise GrammarError(
            f"the XML entity '{entity}' is refused: the limit is none, so nothing is expanded or fetched", place()
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.CharacterDataHandler = start, characters
    parser.EndElementHandler = lambda _: stack.pop()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(text.encode(errors="replace"), True)
    except expat.ExpatError as cause:
        raise GrammarError(
            f"malformed XML: {expat.ErrorString(cause.code)}", Place(name, cause.lineno + blank_lines, cause.offset + 1)
        ) from None
    return next(part for part in stack[0].content if isinstance(part, _Element)), lapses
