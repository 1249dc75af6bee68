"""What the product does to the machine that it runs on."""

import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tomllib
import tracemalloc
from dataclasses import replace

import pytest
from helpers import CLIP, CLIP_TEXT, HOME, ROOT

import wfst_asr as asr
from wfst_asr.io.files import cache_folder
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text

WITH_A_MOCK_PROXY = """
import fcntl, os, socket, struct, subprocess, sys, threading
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # bring loopback up
proxy, calls = socket.create_server(("127.0.0.1", 0)), []
def answer():
    while True:
        calls.append(proxy.accept()[0].recv(200))
threading.Thread(target=answer, daemon=True).start()
address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
proxies = {name: address for kind in ("http", "https", "all") for name in (f"{kind}_proxy", f"{kind}_proxy".upper())}
subprocess.run([sys.executable, "-c", sys.argv[1]], env=os.environ | proxies, check=True)
# With only loopback, any packet for anywhere else is counted as having no route.
counters = [line.split() for line in open("/proc/net/snmp") if line.startswith("Ip:")]
print(calls, dict(zip(*counters))["OutNoRoutes"])
"""

EVERYTHING = f"""
import os, sys, time
from wfst_asr.cli import cli
from wfst_asr.train.neural import batches
for command in [
    "decode {HOME} corpus",
    "draw {HOME} corpus/clip.flac -o words.png",
    "parse builtin:grammar/number five",
    "train corpus --neural --from en-us --steps 1 --batch 4 -o tuned",
]:
    try:
        cli(command.split(), standalone_mode=False)
    except SystemExit as stop:
        assert not stop.code
"""


def in_namespaces(flags, *command, **options):
    if subprocess.run(["unshare", "-r", flags, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux namespaces")
    return subprocess.run(["unshare", "-r", flags, *map(str, command)], capture_output=True, text=True, **options)


def bare_environment(home):
    kept = {
        name: value for name, value in os.environ.items() if name in ("PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    return kept | {"HOME": str(home), "LANG": "C.UTF-8"}


def test_nothing_connects_and_no_identifier_is_left(write, tmp_path):
    write("work/corpus/clip.flac", CLIP.read_bytes())
    write("work/corpus/clip.txt", CLIP_TEXT)
    (home := tmp_path / "home").mkdir()
    done = in_namespaces(
        "-n", sys.executable, "-c", WITH_A_MOCK_PROXY, EVERYTHING, cwd=tmp_path / "work", env=bare_environment(home)
    )
    assert done.stdout.splitlines()[-1:] == ["[] 0"], done.stderr
    (left,) = [path for path in home.rglob("*") if path.is_file() and not path.name.startswith("fontlist")]
    asr.Recognizer(["stop"], model=replace(asr.load_model())).warm_up()  # everyone's graph of any words is equal
    assert left.read_bytes() == (cache_folder() / left.name).read_bytes()


def test_it_runs_with_a_read_only_package_and_home(tmp_path):
    script = 'for folder in "$1" "$2"; do mount --bind "$folder" "$folder" '
    script += '&& mount -o remount,ro,bind "$folder" || exit 9; done; shift 2; exec "$@"'
    command = sys.executable, "-m", "wfst_asr", "decode", HOME, CLIP
    done = in_namespaces(
        "-m", "sh", "-c", script, "sh", ROOT / "wfst_asr", tmp_path, *command, env=bare_environment(tmp_path)
    )
    assert (done.stdout, done.stderr) == (f"{CLIP.stem} {CLIP_TEXT}\n", "")


@pytest.mark.parametrize("rules", [19, 20])
def test_rules_that_double_are_refused_before_the_memory_is_spent(rules, write, tmp_path):
    doubling = "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;\n" for n in range(rules))
    grammar = write("big.jsgf", f"#JSGF V1.0;\ngrammar big;\npublic {doubling}<r{rules}> = go | stop;")
    done = subprocess.run(
        [sys.executable, "-m", "wfst_asr", "compile", grammar, "-o", tmp_path / "big.wfst"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30)),
    )
    assert done.returncode == 2 and "past the limit of" in done.stderr


def test_no_dependency_may_be_a_version_that_is_known_to_be_unsafe():
    from packaging.requirements import Requirement

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [
        Requirement(line)
        for lines in (project["dependencies"], *project["optional-dependencies"].values())
        for line in lines
    ]
    unsafe = {"praatio": "6.0.1", "torch": "2.5.1"}
    assert [str(one) for one in wanted if one.name in unsafe and unsafe[one.name] in one.specifier] == []


def test_the_notice_has_the_texts_that_its_licences_require():
    notice = " ".join((ROOT / "NOTICE").read_text().split())
    assert "The above copyright notice and this permission notice shall be included" in notice
    assert notice.count("Redistributions in binary form must reproduce") == 3


def test_the_licence_expression_and_the_notice_cover_the_data_in_the_wheel():
    expression, notice = (
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["license"],
        (ROOT / "NOTICE").read_text(),
    )
    for licence in set(re.findall(r"CC BY(?:-SA)? [0-9.]+[0-9]", notice)):
        assert licence.replace(" ", "-") in expression
    sources = "LibriSpeech AN4 speechocean762 Common ESC-10 Blanket librosa IR-Library HybridReverb2 Wikipedia CMUdict"
    assert [name for name in sources.split() if name not in notice] == []
    (copyleft,) = [paragraph for paragraph in notice.split("\n\n") if "LGPL 2.1" in paragraph]
    assert all(name in copyleft for name in ("libsoxr", "libsndfile", "zeroconf"))


WRITTEN_OVER = """
import shutil, sys, numpy, wfst_asr as asr
from wfst_asr.model.builtin import NEURAL_FOLDER
shutil.copytree(NEURAL_FOLDER, "model")
asr.Recognizer(sys.argv[1]).graph.save("live.wfst")
recognizer = asr.Recognizer("live.wfst", model="model")
for path in "live.wfst", "model/model.bin":
    open(path, "wb").close()
print(recognizer.decode(sys.argv[2]).text)
"""


def test_a_graph_or_a_model_may_be_written_over_while_it_is_in_use(tmp_path):
    command = [sys.executable, "-c", WRITTEN_OVER, HOME, CLIP]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == f"{CLIP_TEXT}\n"


@pytest.mark.parametrize("kind", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-3_000] + bytes(2_000) + data[-1_000:]], ids=["empty", "zeroed"]
)
def test_a_damaged_kernel_is_compiled_again(kind, damage, tmp_path):
    script = "from wfst_asr.kernels import compiling; compiling.PRECOMPILED /= 'none'; import numpy\n"
    script += "from wfst_asr.graph.network import NODE, _mark_headers as mark; print(mark(numpy.zeros(2, NODE)).sum(), "
    script += "len(mark.dispatcher.stats.cache_hits))"

    def run():
        return subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        )

    assert run() == b"2 0\n"
    (path,) = tmp_path.rglob(f"*.{kind}")
    path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [b"2 0\n", b"2 1\n"]


def test_a_saved_graph_does_not_hold_the_authors_paths(write, tmp_path):
    header = "#ABNF 1.0;\nlanguage en; tag-format <semantics/1.0>; root $a;\n"
    for folder, word in ("left", "yes"), ("right", "no"):
        write(f"ann/{folder}/part.gram", f"{header}{{var side = '{folder}'}};\n$a = {word} {{out = side}};")
    grammar = write("ann/main.gram", f"{header}$a = $<left/part.gram> | $<right/part.gram> | $b; $b = stop {{stop}};")
    shutil.copytree(ROOT / "wfst_asr/models/en-us", model := tmp_path / "ann/model")
    for source, slots in (grammar, {"b": write("ann/b.txt", "go")}), (HOME, {}):
        asr.Recognizer(source, slots=slots, model=model).graph.save(saved := tmp_path / f"{source.stem}.wfst")
        assert not any(os.fsencode(folder) in saved.read_bytes() for folder in (tmp_path, ROOT))
    parse = asr.Graph.load(tmp_path / "main.wfst").grammar.parse
    assert [parse(word).slots for word in ("yes", "no")] == [{"a": "left"}, {"a": "right"}]


def test_warming_up_needs_no_more_memory_than_decoding():
    recognizer = asr.Recognizer(HOME)
    recognizer.decode(CLIP)
    tracemalloc.start()
    recognizer.warm_up()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_a_kernel_is_stale_once_a_constant_that_it_imports_changes(monkeypatch):
    from wfst_asr.kernels import compiling
    from wfst_asr.keywords import spotting

    def stamp():
        compiling._module_stamp.cache_clear()
        return compiling._stamp(spotting._spot.function)

    before = stamp()
    with monkeypatch.context() as patch:
        patch.setattr(spotting, "COST_STEPS", 16)
        assert stamp() != before
    assert stamp() == before


OWN_SETTINGS = f"""
import os, wfst_asr as asr
names = "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DISABLE_SAFETENSORS_CONVERSION"
os.environ.update(dict(zip(names, ("0", "true", "0"))))
import importlib; importlib.reload(asr)
asr.Recognizer("{HOME}").decode("{CLIP}")
print(*(os.environ[name] for name in names))
"""


def test_a_users_own_settings_stand_and_still_let_nothing_out(tmp_path):
    command = sys.executable, "-c", WITH_A_MOCK_PROXY, OWN_SETTINGS
    done = in_namespaces("-n", *command, env=bare_environment(tmp_path))
    assert done.stdout.splitlines() == ["0 true 0", "[] 0"], done.stderr
    assert [path.name[:6] for path in tmp_path.rglob("*") if path.is_file()] == ["words-"]


@pytest.mark.parametrize(
    "command", ["decode {home} {clip} --model models/mine", "train corpus --neural --encoder models/mine -o new"]
)
def test_a_mistyped_folder_makes_no_connection(command, write, tmp_path):
    write("corpus/clip.flac", CLIP.read_bytes())
    write("corpus/clip.txt", CLIP_TEXT)
    script = f"import subprocess, sys; subprocess.run([sys.executable, '-m', 'wfst_asr', *{command!r}.split()])"
    script = script.format(home=HOME, clip=CLIP)
    done = in_namespaces(
        "-n", sys.executable, "-c", WITH_A_MOCK_PROXY, script, cwd=tmp_path, env=bare_environment(tmp_path)
    )
    assert done.stdout == "[] 0\n" and "no folder 'models/mine'" in done.stderr and "hf:models/mine" in done.stderr


def test_a_general_composition_that_is_too_large_is_refused_before_it_is_made():
    cascade = asr.Recognizer("dictation").cascade()
    with pytest.raises(asr.AsrError, match=r"G has .* past the limit .* give `Recognizer` a lexicon"):
        cascade.replace(L=cascade.fst("L")).compile()
    words, pick = [word for word in asr.load_model().lexicon if word.isalpha()][::20], random.Random(0)
    trigram = train_ngrams(Text.from_sentences(" ".join(pick.choices(words, k=10)) for _ in range(4_000)))
    loop = asr.Recognizer(trigram).cascade()
    with pytest.raises(asr.AsrError, match=r"C∘L∘G would have about .* past the limit"):
        loop.fst("HCLG")


def test_a_users_newline_or_escape_is_escaped_in_the_log(cli):
    assert cli("decode", "a\nerror: \x1b[2J.jsgf", CLIP).err.startswith("error: a\\nerror: \\x1b[2J.jsgf")
