"""Calls through a real Asterisk, on loopback: tools/test_asterisk.py PREFIX, where it is installed."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile
from benchmarks.telephone import ANSWERS

PIN = "builtin:grammar/digits?length=8"
TURNS = [
    (f"{PIN},default", "Playback({}/digits-06j)", f"ok||{PIN}|voice|27182818"),
    ("builtin:grammar/date", "Playback({}/date-12j)", "no-match|out of range||voice|"),
    ("builtin:grammar/currency", "Playback({}/currency-17j)", "ok||builtin:grammar/currency|voice|USD125.00"),
    (PIN, "SendDTMF(12345678#)", f"ok||{PIN}|dtmf|12345678"),
    (PIN, "SendDTMF(123#)", "no-match|unfinished||dtmf|"),
    ("builtin:grammar/boolean", "NoOp()", "no-speech|||voice|"),
]
"""The grammars, what the caller does, and what the dialplan must then read."""
_READ = "|".join(f"${{SPEECH_ENGINE({name})}}" for name in ("status", "reason", "grammar", "mode", "value"))


def configure(folder: Path, prefix: Path, url: str) -> None:
    for path in ANSWERS.glob("*.wav"):
        soundfile.write(folder / f"{path.stem}.ulaw", *soundfile.read(path), "ULAW", format="RAW")
    (folder / "quiet.ulaw").write_bytes(b"\xff" * 16_000)
    menu, caller = ["[menu]"], ["[caller]"]
    for at, (grammars, act, _) in enumerate(TURNS):
        steps = ["Answer()", "SpeechCreate(wfst)", f"Set(SPEECH_ENGINE(grammar)={grammars})"]
        steps += [f"SpeechBackground({folder}/quiet,8)", f"Verbose(0,TURN {at} {_READ} SCORE ${{SPEECH_SCORE(0)}})"]
        menu += [f"exten => {at},{step + 1},{one}" for step, one in enumerate(steps)]
        steps = [f"Playback({folder}/quiet)", act.format(folder), f"Playback({'&'.join([f'{folder}/quiet'] * 6)})"]
        caller += [f"exten => {at},{step + 1},{one}" for step, one in enumerate(steps)]
    homes = "".join(f"ast{name} => {folder}\n" for name in ("etcdir", "dbdir", "rundir", "logdir", "spooldir"))
    files = {
        "asterisk": f"[directories]\n{homes}astmoddir => {prefix}/lib/asterisk/modules\n",
        "modules": "[modules]\nautoload=yes\n",
        "aeap": f"[wfst]\ntype=client\ncodecs=!all,ulaw\nurl={url}\nprotocol=speech_to_text\n",
        "extensions": "\n".join([*menu, *caller, ""]),
    }
    for name, text in files.items():
        (folder / f"{name}.conf").write_text(text)


def awaited(log: Path, pattern: str) -> re.Match[str]:
    for _ in range(600):
        if found := re.search(pattern, log.read_text(errors="replace")):
            return found
        time.sleep(0.1)
    sys.exit(f"{log.read_text(errors='replace')[-4_000:]}\nnever logged: {pattern}")


def main(prefix: Path, folder: Path) -> None:
    log, asterisk = folder / "log", [str(prefix / "sbin/asterisk"), "-C", str(folder / "asterisk.conf")]
    home = Path(__file__).parents[1] / "grammars/home.jsgf"
    with log.open("a") as file:
        running = [subprocess.Popen([sys.executable, "-m", "wfst_asr", "serve", home, "--port", "0"], stderr=file)]
        try:
            configure(folder, prefix, awaited(log, r"listening on (\S+)\n")[1])
            running.append(subprocess.Popen([*asterisk, "-fnv"], stdout=file, stderr=file))
            awaited(log, "Asterisk Ready")
            for at in range(len(TURNS)):
                subprocess.run(
                    [*asterisk, "-rx", f"channel originate Local/{at}@menu/n extension {at}@caller"], check=True
                )
            read = [awaited(log, rf"TURN {at} (.*) SCORE ?(\d*)") for at in range(len(TURNS))]
        finally:
            for process in running:
                process.terminate()
                process.wait()
    print("\n".join(one[0] for one in read))
    sys.exit([one[1] for one in read] != [expected for *_, expected in TURNS])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
