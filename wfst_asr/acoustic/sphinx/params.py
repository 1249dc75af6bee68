"""`feat.params`: a model's front end, and the features that it makes of the cepstra."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wfst_asr.acoustic.classical import SPLICE_REACH
from wfst_asr.arrays import Array
from wfst_asr.errors import ModelError, Place
from wfst_asr.features.cepstra import FrontEnd
from wfst_asr.io.files import read_text

_DEFAULTS = {
    "samprate": "16000", "wlen": "0.025625", "alpha": "0.97", "nfilt": "40", "lowerf": "133.33334",
    "upperf": "6855.4976", "ncep": "13", "lifter": "0", "nfft": "0", "svspec": "", "ldadim": "0",
}  # fmt: skip
_CHOICES = {
    "feat": "1s_c_d_dd s2_4x s3_1x39 1s_c_d 1s_c", "transform": "legacy dct htk", "cmn": "live current batch prior",
    "remove_noise": "no yes", "remove_dc": "no yes", "round_filters": "yes no", "unit_area": "yes", "frate": "100",
    "agc": "none", "varnorm": "no", "doublebw": "no", "logspec": "no", "smoothspec": "no",
}  # fmt: skip
"""What we can do. As in PocketSphinx, the first is the default."""
_HARMLESS = "model cmninit dither seed ceplen remove_silence input_endian agcthresh lda warp_type verbose".split()


def read_params(path: Path) -> dict[str, str]:
    words = [word for line in read_text(path, ModelError).splitlines() for word in line.partition("#")[0].split()]
    if len(words) % 2 or not all(name.startswith("-") for name in words[::2]):
        raise ModelError("expected pairs such as '-nfilt 25'", Place(str(path)))
    truths = {"true": "yes", "false": "no"}
    given = {
        name[1:].lower(): truths.get(v := value.lower(), v) for name, value in zip(words[::2], words[1::2], strict=True)
    }
    for name, value in given.items():
        if (
            name not in (*_DEFAULTS, *_HARMLESS)
            and not name.startswith("vad_")
            and value not in _CHOICES.get(name, "").split()
        ):
            offered = f"; it can be {_CHOICES[name].replace(' ', ', ')}" if name in _CHOICES else ""
            raise ModelError(f"'-{name} {value}' is not supported{offered}", Place(str(path)))
    return _DEFAULTS | {name: choices.split()[0] for name, choices in _CHOICES.items()} | given


def front_end_of(params: Mapping[str, str]) -> FrontEnd:
    rate = round(float(params["samprate"]))
    front_end = FrontEnd(
        rate=rate,
        window=round(float(params["wlen"]) * rate),
        preemphasis=float(params["alpha"]),
        bands=int(params["nfilt"]),
        low=float(params["lowerf"]),
        high=float(params["upperf"]),
        round_edges=params["round_filters"] == "yes",
        denoise=params["remove_noise"] == "yes",
        coefficients=int(params["ncep"]),
        lifter=int(params["lifter"]),
        silence_share=0.3,
        transform=params["transform"],  # type: ignore[arg-type]
        remove_dc=params["remove_dc"] == "yes",
        fft_size=int(params["nfft"]),
    )
    if not (
        0 <= front_end.low < front_end.high <= rate / 2 + 1 and 0 < front_end.window <= front_end.bank.fft_size <= 8192
    ):
        raise ValueError("its -lowerf, -upperf, -wlen and -nfft do not fit its -samprate")
    return front_end


def streams_of(params: Mapping[str, str], transform: Array | None) -> list[Array]:
    """Each stream of features, as a matrix from spliced cepstra. `transform` is the model's LDA."""
    count = int(params["ncep"])
    at = dict(
        enumerate(
            np.split(np.eye((2 * SPLICE_REACH + 1) * count, dtype=np.float32), 2 * SPLICE_REACH + 1, 1), -SPLICE_REACH
        )
    )
    static, delta, second = at[0], at[2] - at[-2], at[3] - at[-1] - at[1] + at[-3]
    power = np.stack([static[:, 0], delta[:, 0], second[:, 0]], axis=1)
    streams = {
        "1s_c": [static],
        "1s_c_d": [np.c_[static, delta]],
        "1s_c_d_dd": [np.c_[static, delta, second]],
        "s3_1x39": [np.c_[static[:, 1:], delta[:, 1:], power, second[:, 1:]]],
        "s2_4x": [static[:, 1:], np.c_[delta[:, 1:], (at[4] - at[-4])[:, 1:]], power, second[:, 1:]],
    }[params["feat"]]
    if transform is not None:
        streams = [streams[0] @ transform[: int(params["ldadim"]) or None].T]
    if params["svspec"]:
        spans = [[part.split("-") for part in stream.split(",")] for stream in params["svspec"].split("/")]
        streams = [np.hstack([streams[0][:, int(span[0]) : int(span[-1]) + 1] for span in one]) for one in spans]
    return streams
