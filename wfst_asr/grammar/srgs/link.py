"""Joining SRGS documents that refer to each other into one set of rules."""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import unquote

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.rules import Reference, Rule, RuleSet, scoped
from wfst_asr.grammar.source import read_source
from wfst_asr.grammar.srgs.abnf import abnf_document
from wfst_asr.grammar.srgs.document import Document
from wfst_asr.grammar.srgs.grxml import grxml_document

_REMOTE = re.compile(r"[A-Za-z][\w+.-]*:|[/\\]{2}")


def srgs_rules(text: str, name: str, folder: Path | None) -> RuleSet:
    """Other files are looked for from `folder`. With no folder they are refused.

    The root rule is active, and so is each public rule that no other rule uses.
    """
    root = _document(text, name)
    documents, by_path = [root], {Path(name).resolve(): root} if folder else {}
    used = set()

    def key(document: Document, rule: str) -> str:
        return rule if document is root else f"{document.name}#{rule}"

    for document in documents:  # grows as references are followed
        for reference, media_type in document.references:
            uri, _, rule = reference.name.partition("#")
            other = document
            if uri:
                path = _local_path(uri, document, reference.place, allowed=folder is not None)
                if path.resolve() not in by_path:
                    documents.append(by_path.setdefault(path.resolve(), _document(read_source(path), str(path))))
                other = by_path[path.resolve()]
                rule = _exported(other, rule, media_type, document.mode, reference)
            reference.name = key(other, rule)
            used.add(reference.name)

    active = [root.declared["root"]] if "root" in root.declared else []
    active += [rule for rule in root.public if rule not in used and rule not in active]
    rule_set = RuleSet(
        name, public=active or root.public, notes=[note for document in documents for note in document.notes]
    )
    if not rule_set.public:
        raise GrammarError("there is no root rule and no public rule, so nothing can be said", Place(name))
    rule_set.scoped = any(document.tagged for document in documents)
    for document in documents:
        for rule_name, defined in document.rules.items():
            body = scoped(rule_name, defined.body) if rule_set.scoped else defined.body
            rule_set.rules[key(document, rule_name)] = Rule(body, defined.place)
    return rule_set


def _document(text: str, name: str) -> Document:
    document = (grxml_document if text.lstrip().startswith("<") else abnf_document)(text, name)
    document.check()
    return document


def _local_path(uri: str, document: Document, place: Place, *, allowed: bool) -> Path:
    base = document.declared.get("base") or document.declared.get("meta-base", "")
    if remote := next((part for part in (uri, base) if _REMOTE.match(part)), None):
        raise GrammarError(
            f"'{remote}' is not a local file, and nothing is ever fetched; save the grammar beside this one", place
        )
    if not allowed:
        raise GrammarError("this grammar did not come from a file, so it cannot refer to one", place)
    path = Path(document.name).parent / unquote(base[: base.rfind("/") + 1]) / unquote(uri)
    if len(uri) > 250 or not path.is_file():
        raise GrammarError(f"cannot find the grammar '{uri[:250]}'", place)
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
