"""The files that Home Assistant and Speech-to-Phrase keep templates in, each layout as one document for hassil."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

import yaml
from hassil.util import merge_dict

from wfst_asr.errors import GrammarError, Place, some_of
from wfst_asr.grammar.source import Folder, read_source
from wfst_asr.io.files import note_input
from wfst_asr.text.language import TAG, language_of

Document = dict[str, Any]

MOST_LISTED_NUMBERS = 10_000
_NUMBERS = {"int": re.compile(r"[-+]?(?:0|[1-9][0-9]*)$"), "float": re.compile(r"[-+]?[0-9]*\.[0-9]+$")}


def file_document(text: str, name: str, folder: Folder | None) -> Document:
    """With the shared lists and rules that are kept beside it."""
    document = _load(text, name)
    if "data" in document and folder and folder.only is None and (root := _repository_of(folder.path.resolve().parent)):
        return merged(
            [_shared(root, folder.path.resolve().parent.name), _from_combination(document, Path(name), root)], name
        )
    if "data" in document:
        shared = folder and next(
            filter(folder.offers, [folder.path / "shared_lists.yaml", folder.path / "../shared_lists.yaml"]), None
        )
        return _from_speech_to_phrase(document, _read(shared) if shared else {}, name)
    if folder and folder.offers(common := folder.path / "_common.yaml") and Path(name).name != common.name:
        return merged([_read(common), document], name)
    return document


def folder_document(folder: Path, paths: Iterable[Path]) -> Document:
    """A language's folder in OHF-Voice/intents, old or new; or `custom_sentences`, or one language's folder in that."""
    note_input(folder)
    home = next((one for one in (folder.resolve(), folder.resolve().parent) if _repository_of(one)), folder.resolve())
    documents, root = {path: _read(path) for path in paths}, _repository_of(home)
    if (
        len(
            languages := sorted({str(one["language"]).split("-")[0] for one in documents.values() if "language" in one})
        )
        > 1
    ):
        raise GrammarError(
            f"it has sentences in {some_of(languages, 5)}; name the folder of one language", Place(str(folder))
        )
    parts = [_from_combination(one, path, root) if "data" in one else one for path, one in documents.items()]
    return merged([_shared(root, home.name) if root else {}, *parts], str(folder))


def built_in_languages() -> list[str]:
    from home_assistant_intents import get_languages

    return get_languages()


def built_in_variant(tag: str) -> str | None:
    """The language of Home Assistant's own sentences that serves a tag, as "en" does "en-GB"."""
    if not TAG.fullmatch(tag):
        return None
    by_tag, code = {one.lower(): one for one in built_in_languages()}, language_of(tag).code
    return by_tag.get(tag.lower().replace("_", "-")) or by_tag.get({"no": "nb"}.get(code, code))


def built_in_document(tag: str) -> Document:
    from home_assistant_intents import get_intents

    if not (document := get_intents(built_in_variant(tag) or "")):
        raise GrammarError(f"Home Assistant has no sentences in '{tag}'; it has {some_of(built_in_languages(), 70)}")
    return document


def with_built_in_parts(document: Document) -> Document:
    """Custom sentences may use the rules and lists of Home Assistant's own."""
    own = built_in_document(variant) if (variant := built_in_variant(str(document.get("language", "en")))) else {}
    return document | {key: own.get(key, {}) | (document.get(key) or {}) for key in ("lists", "expansion_rules")}


def _repository_of(language_folder: Path) -> Path | None:
    root = language_folder.parent.parent
    return root if language_folder.parent.name == "sentences" and (root / "lists").is_dir() else None


def _shared(root: Path, language: str) -> Document:
    """A language's own list hides one for all languages."""
    places = root / "lists", root / "lists" / language, root / "rules" / language
    documents = [_read(path) for place in places for path in sorted(place.glob("*.yaml"))]
    for one, key in product(documents, keys := ("lists", "expansion_rules")):
        if not isinstance(one.get(key) or {}, dict):
            raise GrammarError(f"'{key}' needs a name for each, and then a colon", place_of(one, str(root)))
    return {key: {name: part for one in documents for name, part in (one.get(key) or {}).items()} for key in keys}


def _from_combination(document: Document, path: Path, root: Path | None) -> Document:
    """`<Intent>/<combination of slots>.yaml`. Its blocks for Speech-to-Phrase repeat the others, if there are any."""
    intent, blocks = path.resolve().parent.name, []
    try:
        for block in [one for one in document["data"] if not one.get("speech_to_phrase")] or document["data"]:
            if isinstance(domains := block.get("name_domains"), str):
                domains = _domain_groups(root, intent, path.stem)[domains]
            context = block.get("requires_context", {}) | ({"domain": domains} if domains else {})
            inferred = {"domain": block["inferred_domain"]} if block.get("inferred_domain") and not domains else {}
            blocks.append(
                {
                    "sentences": block["sentences"],
                    "slots": block.get("slots", {}) | inferred,
                    "requires_context": context,
                }
            )
    except (TypeError, KeyError, AttributeError) as cause:
        why = f"{cause} is missing" if isinstance(cause, KeyError) else "'data' is not a list of blocks"
        raise GrammarError(
            f"not as Home Assistant writes sentence templates: {why}", place_of(document, str(path))
        ) from None
    return {key: value for key, value in document.items() if key != "data"} | {"intents": {intent: {"data": blocks}}}


def _domain_groups(root: Path | None, intent: str, combination: str) -> dict[str, list[str]]:
    from home_assistant_intents import get_intent_info

    path = root and root / "intents.yaml"
    described = (
        yaml.load(read_source(path), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if path and path.is_file()
        else get_intent_info()
    )
    return (described or {})[intent]["slot_combinations"][combination]["name_domain_groups"]


def place_of(part: Any, name: str) -> Place:
    """That of the first text in it."""
    if isinstance(part, dict | list):
        return next((place for inner in part if (place := place_of(inner, name)).line), Place(name))
    return part.place if isinstance(part, Placed) else Place(name)


def _read(path: Path) -> Document:
    return _load(read_source(path), str(path))


class Placed(str):
    """A YAML string that knows where it was written. hassil hands it back as it is."""

    place: Place


class _Loader(yaml.SafeLoader):
    """`on`, `no`, `7:30` and `007` are text here, and an alias could stand for more text than there is memory."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [
            (tag, _NUMBERS.get(tag.rpartition(":")[2], pattern))
            for tag, pattern in resolvers
            if not tag.endswith("timestamp")
        ]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
        if first not in list("yYnNoO")
    }
    aliases = 0

    def construct_scalar(self, node: Any) -> Any:
        text = Placed(super().construct_scalar(node))
        text.place = Place(self.name, node.start_mark.line + 1, node.start_mark.column + 1)
        return text

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias, node = self.check_event(yaml.AliasEvent), super().compose_node(parent, index)
        pending: list[Any] = [node] * is_alias
        while pending and (part := pending.pop()):
            if (count := self.aliases + 1) > 1_000_000:
                raise yaml.YAMLError("its aliases expand past the limit of 1,000,000 values")
            self.aliases = count
            pending += (
                [] if part.id == "scalar" else part.value if part.id == "sequence" else [one for _, one in part.value]
            )
        return node


def _load(text: str, name: str) -> Document:
    try:
        (loader := _Loader(text)).name = name
        document = json.loads(text) if name.lower().endswith(".json") else loader.get_single_data() or {}
    except json.JSONDecodeError as cause:
        raise GrammarError(f"malformed JSON: {cause.msg}", Place(name, cause.lineno, cause.colno)) from None
    except (yaml.YAMLError, RecursionError) as cause:
        mark = getattr(cause, "problem_mark", None)
        place = Place(name, mark.line + 1, mark.column + 1) if mark else Place(name)
        raise GrammarError(f"malformed YAML: {getattr(cause, 'problem', cause)}", place) from None
    if not isinstance(document, dict):
        raise GrammarError("expected Home Assistant's 'intents:', with sentences under each", Place(name))
    return document


def merged(documents: list[Document], name: str) -> Document:
    whole: Document = {}
    try:
        for document in documents:
            merge_dict(whole, document)
    except (AssertionError, TypeError, ValueError, AttributeError):
        raise GrammarError("the files give one key values of different kinds", Place(name)) from None
    return whole


def _from_speech_to_phrase(document: Document, shared: Document, name: str) -> Document:
    """Its files have plain lists, and sentences with no intent."""
    try:
        lists = {
            key: {"values": values} if isinstance(values, list) else values
            for key, values in (shared | document.get("lists", {})).items()
        }
        for spec in lists.values():
            if ranges := spec.get("multi_range"):
                numbers = [
                    number
                    for one in ranges
                    for number in range(one["from"], one["to"] + 1, one.get("step", 1))[:MOST_LISTED_NUMBERS]
                ]
                spec["values"] = [{"in": str(number), "out": number} for number in numbers]
        lists |= {key: {"wildcard": True} for key in document.get("wildcards", ())}
        blocks = [{"sentences": [block]} if isinstance(block, str) else block for block in document["data"]]
        blocks = [{"requires_context": {"domain": one["domains"]}} | one if "domains" in one else one for one in blocks]
        around = {}
        for key, spec in document.get("transformed_lists", {}).items():
            steps = [step for one in spec["transformations"] for step in document["transformations"][one]]
            if values := lists.get(spec["source"], {}).get("values"):
                lists[key] = {"values": [form for value in values for form in _transformed(value, steps)]}
            else:
                around[key] = spec["source"], [output for step in steps for output in step["outputs"]]
        document, blocks = _with_forms_around([document, blocks], around)
    except (TypeError, ValueError, KeyError, AttributeError, re.error):
        raise GrammarError("its 'lists' or 'data' are not as Speech-to-Phrase has them", Place(name)) from None
    return document | {"lists": lists, "intents": {"": {"data": blocks}}}


def _transformed(value: Any, steps: list[Document]) -> list[Document]:
    """By the first step that matches it, as "école" becomes "l'école"."""
    value = value if isinstance(value, dict) else {"in": value, "out": value}
    matching = (step["outputs"] for step in steps if re.search(step.get("match", ""), value["in"], re.IGNORECASE))
    return [value | {"in": output.replace("{value}", value["in"])} for output in next(matching, ["{value}"])]


def _with_forms_around(part: Any, forms: dict[str, tuple[str, list[str]]]) -> Any:
    """The values of a list that `--slot` will fill are not known yet, so each may take any of its forms."""

    def any_form(used: re.Match[str]) -> str:
        source, outputs = forms[used[1]]
        listed = "{" + source + (used[2] or "") + "}"
        return f"({'|'.join(one.replace('{value}', listed) for one in dict.fromkeys(outputs))})"

    if isinstance(part, dict):
        return {key: _with_forms_around(inner, forms) for key, inner in part.items()}
    if isinstance(part, list):
        return [_with_forms_around(inner, forms) for inner in part]
    if isinstance(part, Placed) and forms:
        place, part = part.place, Placed(re.sub(rf"\{{({'|'.join(map(re.escape, forms))})(:\w+)?\}}", any_form, part))
        part.place = place
    return part
