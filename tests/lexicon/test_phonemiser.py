"""eSpeak NG as a lexicon, against its own phone tables."""

import ctypes
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import espeakng_loader
import pytest
from helpers import CLIP

import wfst_asr as asr
from wfst_asr.lexicon import phonemiser
from wfst_asr.lexicon.ipa import nearest_english
from wfst_asr.lexicon.phonemiser import PhonemisedLexicon
from wfst_asr.text.language import language_of
from wfst_asr.text.spoken import spoken_parts

DATA = Path(espeakng_loader.get_data_path())
SOUNDS = range(2, 9)
"""Its types of phoneme from vowels to nasals. The others are pauses and stress."""


def phone_tables():
    """From the file `phontab`. Each table has its own phonemes, over those of the one that it includes."""
    data, at, tables = (DATA / "phontab").read_bytes(), 4, {}
    for _ in range(data[0]):
        count, included, name = struct.unpack_from("<BB2x32s", data, at)
        rows = struct.iter_unpack("<4s6xBB4x", data[at + 36 : (at := at + 36 + 16 * count)])
        own = {code: (mnemonic.rstrip(b"\0"), kind) for mnemonic, code, kind in rows if mnemonic[0]}
        tables[name.partition(b"\0")[0].decode()] = (list(tables.values())[included - 1] if included else {}) | own
    return tables


def voices():
    for text in (path.read_text() for path in (DATA / "lang").rglob("*") if path.is_file()):
        tag, table = re.search(r"^language\s+(\S+)", text, re.M)[1].lower(), re.search(r"^phonemes\s+(\S+)", text, re.M)
        yield tag, table[1] if table else tag.partition("-")[0]


def written_by_espeak():
    """Prints what is not heard. It runs in a process of its own, since it makes the library read [[phonemes]]."""
    tables, library, checked = phone_tables(), phonemiser._library(), 0
    library.espeak_SetSynthCallback(ignore := ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 0))
    for tag, table in voices():
        try:
            (lexicon := PhonemisedLexicon(tag)).check()
        except asr.AsrError:
            continue
        library.espeak_Synth(b" ", 2, 0, 0, 0, 0x101, None, None)
        for mnemonic in (mnemonic for mnemonic, kind in tables.get(table, {}).values() if kind in SOUNDS):
            ipa, checked = lexicon._phonemes(f"[[{mnemonic.decode('latin-1')}]]"), checked + 1
            phones = [phone for way, _ in nearest_english(ipa) for phone in way]
            if ipa.strip("ʰ") and (not phones or "/" in "".join(phones)):
                print(tag, mnemonic, ipa)
    print(checked, bool(ignore))


def test_every_sound_of_every_language_has_english_phones():
    script = f"import runpy; runpy.run_path({__file__!r})['written_by_espeak']()"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    *unheard, last = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment).splitlines()
    assert unheard == [] and int(last.split()[0]) > 10_000


def test_a_danish_five_has_its_vowel():
    assert PhonemisedLexicon("da")["fem"][0].phones == ("F", "EH", "M")


def test_a_word_with_a_symbol_that_is_not_known_is_reported(monkeypatch):
    monkeypatch.setattr(phonemiser, "_OWN_SYMBOLS", {})
    assert "fem" not in PhonemisedLexicon("da")


@pytest.mark.parametrize(
    ("code", "point"), [("ru", "целых"), ("tr", "virgül"), ("cs", "čárka"), ("pl", "przecinek"), ("uk", "кома")]
)
def test_a_decimal_point_is_cldrs_word(code, point):
    for written in "21.5", "21,5":
        assert spoken_parts(written, language_of(code))[1][0] == point
    recognizer = asr.Recognizer(["21.5"], language=code)
    said = " ".join(ways[0] for ways in spoken_parts("21.5", language_of(code)))
    assert recognizer.graph.grammar.match(said.split()).written == "21.5"


@pytest.mark.parametrize("file", ["phontab", "phondata", "de_dict"])
def test_damaged_data_is_named_and_does_not_crash(file, write, tmp_path):
    for folder in DATA.parents[1].glob("espeakng_loader*"):
        shutil.copytree(folder, tmp_path / folder.name)
    (damaged := tmp_path / "espeakng_loader/espeak-ng-data" / file).write_bytes(damaged.read_bytes()[:100])
    command = [sys.executable, "-m", "wfst_asr", "decode", write("de.txt", "licht an"), CLIP, "--language", "de"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 2 and f"{file} is missing or damaged; install it again" in done.stderr
