"""The XML form of SRGS."""

from __future__ import annotations

from wfst_asr.errors import GrammarError
from wfst_asr.grammar.rules import Expansion, choice, repeat, series, weight_of
from wfst_asr.grammar.srgs.document import SPECIAL_RULES, Document
from wfst_asr.io.xml import Element, parse_xml

_SRGS = "http://www.w3.org/2001/06/grammar"
_XML = "http://www.w3.org/XML/1998/namespace"
_DECLARATIONS = {
    f"{_XML} lang": "language",
    f"{_XML} base": "base",
    "mode": "mode",
    "root": "root",
    "tag-format": "tag-format",
}


def grxml_document(text: str, name: str, short_name: str) -> Document:
    root, namespace = parse_xml(text, name, GrammarError)
    wrong_root = f'the root element should be <grammar xmlns="{_SRGS}">', root.place
    if root.name != "grammar":
        raise GrammarError(*wrong_root)
    lapses = [wrong_root] * (namespace != _SRGS)
    if "version" not in root.attributes:
        lapses.append(('<grammar> needs version="1.0"', root.place))
    if root.attributes.get("version", "1.0") != "1.0":
        raise GrammarError('only version="1.0" is known', root.place)
    declared = {
        key: root.attributes[attribute] for attribute, key in _DECLARATIONS.items() if attribute in root.attributes
    }
    document = Document(name, short_name, "application/srgs+xml", text, declared, lapses=lapses)
    for element in root.children:
        if element.name == "rule":
            if not (items := _contents(element, document)):
                raise GrammarError("the rule is empty", element.place)
            document.define(
                _required(element, "id"), series(items), element.attributes.get("scope") == "public", element.place
            )
        elif element.name == "lexicon":
            document.skip_lexicon(_required(element, "uri"), element.place)
        elif element.name == "tag":
            document.header_tags.append((element.place.line, element.text))
        elif element.name == "meta" and element.attributes.get("name") == "base":
            declared["meta-base"] = _required(element, "content")
        elif element.name not in ("meta", "metadata"):
            raise GrammarError(f"<{element.name}> cannot stand outside a rule", element.place)
    return document


def _contents(parent: Element, document: Document) -> list[Expansion]:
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


def _expansion(element: Element, document: Document) -> Expansion:
    attributes, place = element.attributes, element.place
    match element.name:
        case "token":
            return document.tokens(element.text, place)
        case "tag":
            return document.tag(element.text, place)
        case "ruleref" if attributes.get("special") in SPECIAL_RULES:
            return _tagged(SPECIAL_RULES[attributes["special"]], element, document)
        case "ruleref":
            return _tagged(document.refer(_required(element, "uri"), attributes.get("type"), place), element, document)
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


def _tagged(body: Expansion, element: Element, document: Document) -> Expansion:
    """Drafts of SRGS had the tag as an attribute."""
    if "tag" not in element.attributes:
        return body
    document.lapses.append(("a tag is written as a <tag> element, not as an attribute", element.place))
    return series([body, document.tag(element.attributes["tag"], element.place)])


def _required(element: Element, attribute: str) -> str:
    if attribute not in element.attributes:
        raise GrammarError(f"<{element.name}> needs the attribute '{attribute}'", element.place)
    return element.attributes[attribute]
