"""The network: a Whisper encoder at its true length, and a head that gives two frames for each step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from wfst_asr.acoustic.pretrained import pretrained
from wfst_asr.features.logmel import BANDS

FRAME_WIDTH = 192


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, steps: Tensor, mask: Tensor | None, past: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """`past` is empty, or the keys and values of earlier steps. They come back with those of these steps added."""
        batch, length, width = steps.shape
        projected = self.project(self.attention_norm(steps)).view(batch, length, 3 * self.heads, -1).transpose(1, 2)
        queries, keys, values = projected.split(self.heads, dim=1)
        if past:
            keys, values = torch.cat([past[0], keys], dim=2), torch.cat([past[1], values], dim=2)
        if steps.is_cuda:
            attended = scaled_dot_product_attention(queries, keys, values, attn_mask=mask)
        else:  # spelled out, it trains faster on a CPU, and is exported with fewer copies of the keys
            affinity = queries * self.scale @ keys.transpose(2, 3)
            attended = (affinity if mask is None else affinity.masked_fill(~mask, -torch.inf)).softmax(3) @ values
        steps = steps + self.merge(attended.transpose(1, 2).reshape(batch, length, width))
        return steps + self.narrow(gelu(self.widen(self.mlp_norm(steps)))), [keys, values]


class Head(nn.Module):
    """Predicts each frame's tied state and, with a second output layer, its context-free state."""

    def __init__(self, width: int, units: int, plain_units: int) -> None:
        super().__init__()
        self.norm, self.split = nn.LayerNorm(width), nn.Linear(width, 2 * FRAME_WIDTH)
        self.tied, self.plain = nn.Linear(FRAME_WIDTH, units), nn.Linear(FRAME_WIDTH, plain_units)

    def pretrained(self) -> list[nn.Parameter]:
        """The weights that came with an encoder."""
        return []

    def frames(self, steps: Tensor) -> Tensor:
        return gelu(self.split(self.norm(steps))).view(steps.shape[0], -1, FRAME_WIDTH)


class TiedStateNetwork(Head):
    """With an encoder that is trained too."""

    positions: Tensor

    def __init__(self, width: int, heads: int, layers: int, units: int, plain_units: int) -> None:
        super().__init__(width, units, plain_units)
        # Whisper's two convolutions, as products over stacked frames: those quantise well.
        self.first, self.second = nn.Linear(3 * BANDS, width), nn.Linear(3 * width, width)
        self.register_buffer("positions", torch.zeros(1500, width))
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(layers))

    def pretrained(self) -> list[nn.Parameter]:
        return [weights for part in (self.first, self.second, self.blocks, self.norm) for weights in part.parameters()]

    @classmethod
    def from_whisper(cls, name: str, units: int, plain_units: int) -> TiedStateNetwork:
        encoder: Any = pretrained("WhisperModel", name).encoder
        config = encoder.config
        network = cls(config.d_model, config.encoder_attention_heads, config.encoder_layers, units, plain_units)
        for ours, theirs in (network.first, encoder.conv1), (network.second, encoder.conv2):
            ours.load_state_dict({"weight": theirs.weight.transpose(1, 2).flatten(1), "bias": theirs.bias})
        network.positions.copy_(encoder.embed_positions.weight.detach())
        network.norm.load_state_dict(encoder.layer_norm.state_dict())
        for block, layer in zip(network.blocks, encoder.layers, strict=True):
            query, key, value = layer.self_attn.q_proj, layer.self_attn.k_proj, layer.self_attn.v_proj
            bias = torch.cat([query.bias, torch.zeros_like(query.bias), value.bias])
            block.get_submodule("project").load_state_dict(
                {"weight": torch.cat([query.weight, key.weight, value.weight]), "bias": bias}
            )
            for part, source in [
                ("merge", layer.self_attn.out_proj),
                ("attention_norm", layer.self_attn_layer_norm),
                ("mlp_norm", layer.final_layer_norm),
                ("widen", layer.fc1),
                ("narrow", layer.fc2),
            ]:
                block.get_submodule(part).load_state_dict(source.state_dict())
        return network

    def forward(
        self, bands: Tensor, positions: Tensor, mask: Tensor | None = None, past: Sequence[Tensor] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        """From [batch, 2 + 2 * steps + 1, 80] to [batch, 2 * steps, 192], with every layer's keys and values."""
        fine = gelu(self.first(torch.cat([bands[:, :-2], bands[:, 1:-1], bands[:, 2:]], dim=2)))
        steps = gelu(self.second(torch.cat([fine[:, :-2:2], fine[:, 1:-1:2], fine[:, 2::2]], dim=2)))
        steps = steps + self.positions[positions]
        presents = []
        for layer, block in enumerate(self.blocks):
            steps, present = block(steps, mask, past[2 * layer : 2 * layer + 2])
            presents += present
        return self.frames(steps), presents
