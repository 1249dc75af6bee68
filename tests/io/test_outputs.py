import os
import shutil
import subprocess
import sys

import pytest
from helpers import CLIP, CLIP_TEXT, HOME, ROOT

import wfst_asr as asr

MAIN = "#JSGF V1.0;\ngrammar main; import <parts.*>; public <go> = go <where>;"


@pytest.fixture
def folder(write, tmp_path, monkeypatch):
    write("main.jsgf", MAIN)
    write("parts.jsgf", "#JSGF V1.0;\ngrammar parts; public <where> = on | off;")
    write("text.txt", "go on\ngo off")
    write("words.dict", "go G OW\non AA N")
    write("corpus/clip.flac", CLIP.read_bytes())
    write("corpus/clip.txt", CLIP_TEXT)
    shutil.copytree(ROOT / "tests/data/model-v1", tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "compile main.jsgf -o parts.jsgf",
        "compile text.txt --model model --lexicon words.dict -o words.dict",
        "compile main.jsgf -o link.wfst",
        "draw main.jsgf -o parts.jsgf",
        "lm train text.txt -o text.txt",
        "g2p words.dict -o words.dict",
        "compile one.txt --model model -o model/model.bin",
    ],
)
def test_an_input_is_never_replaced(command, folder, cli, write):
    write("one.txt", "on\noff")
    os.symlink("parts.jsgf", "link.wfst")
    before = (target := folder / command.split()[-1]).read_bytes()
    for more in [], ["--overwrite"]:
        done = cli(*command.replace("text.txt --model model", "main.jsgf").split(), *more)
        assert done.code == 2 and "overwrite an input" in done.err and target.read_bytes() == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("compile main.jsgf", "out.wfst"),
        ("draw main.jsgf", "out.dot"),
        ("draw main.jsgf", "out.fst"),
        ("draw main.jsgf", "out.svg"),
        ("draw main.jsgf corpus/clip.flac", "out.png"),
        ("evaluate main.jsgf corpus", "out.pdf"),
        ("lm train text.txt", "out.arpa.gz"),
        ("g2p words.dict", "out.g2p"),
    ],
)
def test_an_output_replaces_its_own_kind_and_another_only_if_told(command, name, folder, cli, write):
    target, arguments = write(name, CLIP.read_bytes()), [*command.split(), "-o", name]
    target.chmod(0o640)
    done = cli(*arguments)
    assert done.code == 2 and "--overwrite" in done.err and target.read_bytes() == CLIP.read_bytes()
    assert cli(*arguments, "--overwrite").code == 0 and target.read_bytes() != CLIP.read_bytes()
    assert cli(*arguments).code == 0 and target.stat().st_mode & 0o777 == 0o640


def test_a_graph_is_not_of_a_models_kind_in_python_either(folder, home):
    with pytest.raises(asr.AsrError, match="not a graph"):
        home.graph.save("model/model.bin")


def test_a_long_name_is_written_and_one_too_long_gets_a_line(folder, cli):
    assert cli("compile", "main.jsgf", "-o", "x" * 250).code == 0 and asr.Graph.load("x" * 250).grammar
    done = cli("compile", "main.jsgf", "-o", "x" * 300)
    assert done.code == 2 and done.err.count("\n") == 1 and "too long" in done.err


def test_a_full_disk_gets_a_line():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "wfst_asr", "decode", HOME, CLIP], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (2, "error: cannot write the results: No space left on device\n")
