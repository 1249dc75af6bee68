"""Joining SRGS documents that refer to each other into one set of rules."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.parts import DICTATION_RULE
from wfst_asr.grammar.rules import Reference, Rule, RuleSet, Series, scoped, series
from wfst_asr.grammar.source import Folder, read_source
from wfst_asr.grammar.srgs.abnf import abnf_document
from wfst_asr.grammar.srgs.builtin import CARRIERS, SCHEME, Builtin
from wfst_asr.grammar.srgs.counted import counted_run
from wfst_asr.grammar.srgs.document import Document
from wfst_asr.grammar.srgs.grxml import grxml_document
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.text.language import TAG

_REMOTE = re.compile(r"[A-Za-z][\w+.-]*:|[/\\]{2}")


def srgs_rules(text: str, name: str, folder: Folder | None) -> RuleSet:
    """Other files are looked for from `folder`. With no folder they are refused.

    The root rule is active, and so is each public rule that no other rule uses.
    """
    return _linked(_document(text, name, ()), folder)


def builtin_rules(uri: str, place: Place, *, is_whole: bool = False) -> RuleSet:
    """A built-in type, with its root rule under the name `uri`. No name in it clashes with a user's.

    As a whole grammar, it takes the words that callers put around an answer, and keys.
    """
    builtin, holder = Builtin.of(uri, place), Document(place.file, "", "", "", public=[uri])
    uris = [uri]
    if is_whole and builtin.is_keys:
        holder.declared["mode"] = "dtmf"
    elif is_whole and builtin.name != "dictation":
        uris = [f"{builtin.home}{CARRIERS}#{builtin.name}", uri, f"{builtin.home}{CARRIERS}#after"]
    holder.rules[uri] = rule = Rule(series([holder.refer(one, None, place) for one in uris]), place)
    rule_set = _linked(holder, None)
    rule_set.rules[uri] = rule
    if len(uris) > 1 and builtin.keys_uri:
        rule_set.headers.append(Tag(Op.KEYS, "", builtin.keys_uri))
    return rule_set


def _linked(root: Document, folder: Folder | None) -> RuleSet:
    name = root.name
    documents, known = [root], dict[Path | str, Document]({Path(name).resolve(): root} if folder else {})
    used = set()

    def key(document: Document, rule: str) -> str:
        return rule if document is root else f"{document.short_name}#{rule}"

    for document in documents:  # grows as references are followed
        for reference, media_type in document.references:
            uri, _, rule = reference.name.partition("#")
            other = document
            if uri:
                if document.name.startswith(SCHEME) and not uri.startswith(
                    SCHEME
                ):  # the built-in types use one another
                    uri = Builtin.of(document.name, reference.place).home + Path(uri).stem
                home = folder._replace(path=Path(document.name).parent) if folder and document is not root else folder
                path = None if uri.startswith(SCHEME) else _local_path(uri, document, reference.place, home)
                if (source := path.resolve() if path else uri) not in known:
                    text = read_source(path) if path else Builtin.of(uri, reference.place).text
                    documents.append(known.setdefault(source, _document(text, str(path or uri), documents)))
                other, media_type = known[source], media_type if path else None
                rule = _exported(other, rule, media_type, document.mode, reference)
            reference.name = key(other, rule)
            used.add(reference.name)

    active = [root.declared["root"]] if "root" in root.declared else []
    active += [rule for rule in root.public if rule not in used and rule not in active]
    rule_set = RuleSet(
        name, public=active or root.public, notes=[note for document in documents for note in document.notes]
    )
    rule_set.lapses, rule_set.keypad = (
        [lapse for document in documents for lapse in document.lapses],
        root.mode == "dtmf",
    )
    rule_set.language = tag if TAG.fullmatch(tag := root.declared.get("language", "")) else ""
    rule_set.headers = [
        header for one in documents if one.tagged and ((header := one.header()).name or header.value[2])
    ]
    if not rule_set.public:
        lapse = "there is no root rule and no public rule", Place(name)
        if len(unused := [rule for rule in root.rules if rule not in used]) != 1:
            raise GrammarError(f"{lapse[0]}, so nothing can be said", lapse[1])
        rule_set.public = unused
        rule_set.lapses.append(lapse)
    rule_set.scoped = any(document.tagged for document in documents)
    for document in documents:
        for rule_name, defined in document.rules.items():
            body = scoped(rule_name, defined.body) if rule_set.scoped else defined.body
            rule_set.rules[key(document, rule_name)] = Rule(body, defined.place)
    return rule_set


def _document(text: str, name: str, others: Sequence[Document]) -> Document:
    short_name = name if name.startswith(SCHEME) else Path(name).name
    short_name += f" ({len(others)})" * any(other.short_name == short_name for other in others)
    document = (grxml_document if text.lstrip().startswith("<") else abnf_document)(text, name, short_name)
    document.check()
    if name.startswith(SCHEME) and "dictation" in document.rules:
        place = document.rules["dictation"].place
        document.rules["dictation"], document.tagged = (
            Rule(Series((Reference(DICTATION_RULE, place), Tag(Op.LITERAL))), place),
            True,
        )
    elif name.startswith(SCHEME) and "one" in document.rules:
        place = document.rules[root := document.declared["root"]].place
        document.rules[root] = Rule(counted_run(document, *Builtin.of(name, place).lengths, place), place)
    return document


def _local_path(uri: str, document: Document, place: Place, folder: Folder | None) -> Path:
    base = document.declared.get("base") or document.declared.get("meta-base", "")
    if remote := next((part for part in (uri, base) if _REMOTE.match(part)), None):
        raise GrammarError(
            f"'{remote}' is not a local file, and nothing is ever fetched; save the grammar beside this one", place
        )
    if folder is None:
        raise GrammarError("this grammar did not come from a file, so it cannot refer to one", place)
    path = folder.path / unquote(base[: base.rfind("/") + 1]) / unquote(uri)
    if len(uri) > 250 or not folder.offers(path):
        raise GrammarError(f"cannot find the grammar '{uri[:250]}'{folder.hint}", place)
    return path


def _exported(document: Document, rule: str, media_type: str | None, mode: str, reference: Reference) -> str:
    fault = None
    if media_type not in (None, document.media_type):
        fault = f"is {document.media_type}, not {media_type}"
    elif document.mode != mode:
        fault = f"is a {document.mode} grammar, and this is a {mode} one"
    elif rule and rule not in document.public:
        fault = f"has no public rule '{rule}'"
    elif not rule and "root" not in document.declared:
        fault = "declares no root rule"
    if fault:
        raise GrammarError(f"{document.name} {fault}", reference.place)
    return rule or document.declared["root"]
