"""Other systems, and what each command has to load."""

import os
import subprocess
import sys

import pytest
from benchmarks.data import SPEECH
from helpers import CLIP, CLIP_TEXT, HOME, ROOT

RUN = """
import sys
{before}
from wfst_asr.cli import cli
for command in sys.argv[1:]:
    try:
        cli(command.split(), standalone_mode=False)
    except SystemExit as stop:
        assert not stop.code
print(*sys.modules, file=sys.stderr)
"""


def run(*commands, before="", python=sys.executable, **options):
    """What they print, and the modules that they load."""
    command = [python, "-c", RUN.format(before=before), *commands]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert not done.returncode, done.stderr
    return done.stdout, set(done.stderr.splitlines()[-1].split())


@pytest.mark.parametrize("python", ["3.11", "3.13"])
@pytest.mark.parametrize("system", ["aarch64-manylinux_2_28", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"])
def test_every_dependency_has_a_wheel(system, python):
    command = [sys.executable, "-m", "uv", "pip", "compile", "--only-binary", ":all:", ROOT / "pyproject.toml"]
    command += ["--extra", "languages", "--python-platform", system, "--python-version", python]
    pinned = subprocess.check_output(command, text=True, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"})
    assert "numba==" in pinned and "pynini" not in pinned


def test_all_but_the_transducers_themselves_works_the_same_without_pynini(shared, write, tmp_path):
    write("digits.jsgf", "public <code> = (zero | one | two)+;")  # the model will have no word for "double"
    commands = [
        f"compile {HOME} -o home.wfst",
        f"decode home.wfst {CLIP} --json",
        f"listen {HOME} --input {CLIP} --json",
        f"info {HOME}",
        f"train {shared}/speech/fsdd/test --units word -o digits",
        f"decode digits.jsgf {min((shared / 'speech/fsdd/train').glob('*.flac'))} --model digits",
    ]
    out, modules = run(*commands, before="sys.modules['pynini'] = sys.modules['pywrapfst'] = None", cwd=tmp_path)
    assert CLIP_TEXT in out and "_pynini" not in modules and out.startswith(run(*commands[1:4], cwd=tmp_path)[0])


@pytest.mark.parametrize(
    ("missing", "arguments", "advice"),
    [("pynini", [HOME], "conda-forge pynini"), ("matplotlib", [HOME, CLIP, "-o", "a.png"], "'.[plots]'")],
)
def test_what_is_missing_is_named(missing, arguments, advice, tmp_path):
    script = f"import sys; sys.modules['{missing}'] = None; from wfst_asr.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "draw", *arguments], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 2 and advice in done.stderr


def test_each_command_loads_only_what_it_needs(home, tmp_path):
    assert "numba" not in run("--help", f"parse {HOME} {CLIP_TEXT}", f"parse {ROOT}/grammars/menu.grxml operator")[1]
    home.graph.save(tmp_path / "home.wfst")
    unwanted = "compiler.cascade compiler.stages grammar.build grammar.read grammar.jsgf g2p.guesser lm.arpa".split()
    loaded = run(f"decode {tmp_path}/home.wfst {CLIP}")[1]
    assert "numba" in loaded and not loaded & {
        "pynini",
        "librosa",
        "scipy.fft",
        *(f"wfst_asr.{name}" for name in unwanted),
    }


def test_after_warm_up_nothing_is_compiled(shared, tmp_path):
    """In the kernels' own folder, with none of those that came with the package."""
    before = "from wfst_asr.kernels import compiling; compiling.PRECOMPILED /= 'none'"
    options = {"before": before, "cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}}
    run("warm-up", **options)
    compiled, digits = set(tmp_path.rglob("*.nbc")), shared / "speech/fsdd/test"
    run(
        f"compile {HOME} --slot room={ROOT}/grammars/rooms.txt -o home.wfst",
        f"decode home.wfst {CLIP} --nbest 3 --model en-us-gmm",
        f"listen {HOME} --input {CLIP} --delay 0.2",
        f"decode dictation {CLIP}",
        f"train {digits} --units mono -o digits",
        f"adapt {digits} --model digits -o adapted",
        **options,
    )
    assert compiled and set(tmp_path.rglob("*.nbc")) == compiled


def test_the_declared_floors_of_the_dependencies_work(shared, write, tmp_path):
    uv, python = [sys.executable, "-m", "uv"], tmp_path / "floors/bin/python"
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "floors"], check=True)
    floors = "--resolution", "lowest-direct", "--only-binary", ":all:", "--extra", "plots", "--extra", "kaldi"
    subprocess.run([*uv, "pip", "install", "--python", python, *floors, "-r", ROOT / "pyproject.toml"], check=True)
    templates = "intents: {Dim: {data: [{sentences: ['(dim;lights) [to] {1..9:level}', '{area} off']}]}}"
    write("corpus/clip.flac", CLIP.read_bytes())
    write("corpus/clip.txt", CLIP_TEXT)
    commands = [
        f"parse {write('a.yaml', templates)} dim lights to five",
        "parse builtin:grammar/date march third --json",
        f"parse {write('es.txt', '21º piso')} vigésimo primero piso --language es",
        f"evaluate {HOME} corpus -o curve.png",
        "align corpus -o grids",
        f"draw {HOME} --stage LG",
        f"decode {HOME} corpus --model en-us-gmm",
        f"train {SPEECH}/fsdd/test --units word --features lpc -o digits",
        f"score {SPEECH}/fsdd/test/text {SPEECH}/fsdd/test/text",
    ]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    subprocess.run([python, ROOT / "tools/smoke.py"], check=True, env=environment)
    out, _ = run(*commands, python=python, cwd=tmp_path, env=environment)
    assert all(part in out for part in ("level = 5", "????0303", "right: 1", CLIP_TEXT, "WER 0.00%"))
