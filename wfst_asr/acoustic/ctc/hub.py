"""CTC models in Hugging Face's layout, as their configs describe them. Only scoring audio needs torch."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wfst_asr.acoustic.ctc.scorer import CtcScorer, pieces_of
from wfst_asr.acoustic.pretrained import fetching_options, file_of, in_memory, pretrained
from wfst_asr.arrays import Array
from wfst_asr.errors import ModelError, Place, needs_extra, some_of
from wfst_asr.io.files import read_text
from wfst_asr.privacy import without_telemetry
from wfst_asr.text.language import language_of

FILES = "config.json", "vocab.json", "tokenizer.json"
"""A folder with any of these is such a model."""


def hub_scorer(name: str, language: str = "") -> CtcScorer:
    """`name` is a folder or a model on the hub. `language` chooses among its adapters, if it has any."""
    config, tokenizer, place = _json(name, "config.json"), _json(name, "tokenizer_config.json"), Place(name)
    try:
        if (kinds := config.get("architectures")) and not any(kind.endswith("ForCTC") for kind in kinds):
            raise ModelError(f"it is a {kinds[0]}, which has no CTC head; use one that is fine-tuned for speech", place)
        number_of, adapter = _vocabulary(name), ""
        if all(isinstance(inner, dict) for inner in number_of.values()):
            adapter = _adapter(list(number_of), language, tokenizer.get("target_lang"), place)
            number_of = number_of[adapter]
        added = {int(unit): token["content"] for unit, token in tokenizer.get("added_tokens_decoder", {}).items()}
        added |= {unit: token for token, unit in _json(name, "added_tokens.json").items()}
        token_of = ({} if adapter else added) | {int(unit): token for token, unit in number_of.items()}
        pad = config.get("pad_token_id", number_of.get(_text(tokenizer.get("pad_token"))))
        blank, count = config.get("blank_token_id", pad), 1 + max(token_of)
        count = count if adapter else int(config.get("vocab_size", count))
        pieces = pieces_of(token_of, blank, count, place, _text(tokenizer.get("word_delimiter_token")) or " ")
        rate = int(_extractor_config(name).get("sampling_rate", 16_000))
        network = HubNetwork(name, adapter if config.get("adapter_attn_dim") else "")
        return CtcScorer(name, pieces, network, _frame_rate(config, rate), rate, adapter)
    except (ValueError, TypeError, LookupError, AttributeError, ZeroDivisionError) as cause:
        raise ModelError(f"its vocabulary or config is not as transformers writes it ({cause})", place) from cause


def _extractor_config(name: str) -> Any:
    """A processor's file holds it, or else it has a file of its own."""
    processor = _json(name, "processor_config.json")
    nested = processor.get("feature_extractor", processor.get("audio_processor"))
    return _json(name, "preprocessor_config.json") if nested is None else nested


def _frame_rate(config: dict[str, Any], rate: int) -> float:
    if subsampling := config.get("encoder_config", {}).get("subsampling_factor"):  # Parakeet, from 10 ms bands
        return float(100 / subsampling)
    adapters = (
        config.get("adapter_stride", 2) ** config.get("num_adapter_layers", 1) if config.get("add_adapter") else 1
    )
    strides = config.get("audio_config", config).get("conv_stride", [rate // 50])
    return float(rate / math.prod(strides) / adapters)


def _vocabulary(name: str) -> dict[str, Any]:
    if vocabulary := _json(name, "vocab.json"):
        return vocabulary
    if not (tokenizer := _json(name, "tokenizer.json")):
        raise ModelError("it has no vocab.json or tokenizer.json, so it is no CTC model for speech", Place(name))
    listed = tokenizer["model"]["vocab"]  # a unigram model lists each piece with its score
    vocabulary = listed if isinstance(listed, dict) else {token: unit for unit, (token, _) in enumerate(listed)}
    return vocabulary | {token["content"]: token["id"] for token in tokenizer.get("added_tokens", ())}


def _adapter(offered: list[str], language: str, default: str | None, place: Place) -> str:
    wanted = [language, *language_of(language).codes] if language else [default, *offered[: len(offered) == 1]]
    if not (found := [code for code in wanted if code in offered]):
        raise ModelError(f"choose one of its languages with --language: {some_of(offered)}", place)
    return str(found[0])


def _text(token: Any) -> Any:
    return token["content"] if isinstance(token, dict) else token


def _json(name: str, file: str) -> Any:
    """Empty where the model has no such file."""
    try:
        return json.loads(read_text(path, ModelError)) if (path := file_of(name, file)) else {}
    except (ValueError, RecursionError) as cause:
        raise ModelError("not JSON", Place(str(path))) from cause


@dataclass(frozen=True, eq=False)
class HubNetwork:
    name: str
    adapter: str = ""
    saved: tuple[dict[str, Any], dict[str, Array]] | None = None
    """What `stored` gave, where a model's own file held it."""

    def __call__(self, samples: Array) -> Array:
        extractor, network = self._loaded
        inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
        return network(**inputs).logits[0].numpy()

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        extractor, network = self._loaded
        config = {name: value for name, value in network.config.to_dict().items() if name != "_name_or_path"}
        meta = {"kind": "transformers", "config": config, "extractor": json.loads(extractor.to_json_string())}
        return meta, {name: tensor.numpy() for name, tensor in network.state_dict().items()}

    @cached_property
    @without_telemetry()
    def _loaded(self) -> tuple[Any, Any]:
        with needs_extra("ctc"):
            import torch
            import transformers
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            if self.saved:
                meta, weights = self.saved
                config = transformers.AutoConfig.for_model(**meta["config"])
                network = transformers.AutoModelForCTC.from_config(config, trust_remote_code=False)
                network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
                kind = getattr(transformers, meta["extractor"]["feature_extractor_type"])
                return kind.from_dict(meta["extractor"]), network.eval().requires_grad_(False)
            extractor = pretrained("AutoFeatureExtractor", self.name)
            network, report = pretrained("AutoModelForCTC", self.name, output_loading_info=True)
            if self.adapter:
                try:
                    network.load_adapter(self.adapter, local_files_only=True)
                except OSError:
                    network.load_adapter(self.adapter, **fetching_options(self.name))
        except (OSError, ValueError, RuntimeError) as cause:
            raise ModelError(f"cannot load the CTC model '{self.name}': {cause}") from cause
        if missing := sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key):
            raise ModelError(f"'{self.name}' has no CTC head, or lacks other weights: {some_of(missing, 4)}")
        return extractor, in_memory(network)
