"""The training loop."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from wfst_asr.files import atomic_path
from wfst_asr.kernels import Array
from wfst_asr.train.neural.batches import Batches
from wfst_asr.train.neural.network import TiedStateNetwork

_ENCODER_RATE, _HEAD_RATE = 1.2e-4, 2e-3
_PULL_BACK = 1 / 800
"""The share of the way back to its starting weights that the encoder goes in each step. A few hours of
speech would otherwise wash out the robustness to noise that it came with."""
_WARM_UP_STEPS, _DECAY_SHARE = 100, 0.5
_PLAIN_WEIGHT = 0.3
_CHECKPOINT_STEPS = 100


def fit(
    network: TiedStateNetwork,
    batches: Batches,
    plain_of_unit: Array,
    steps: int,
    checkpoint: Path,
    report: Callable[[int, float], None],
    top_pace: float = 1.0,
) -> Tensor:
    """Train up to step `steps`, from the checkpoint if there is one. Returns how often each unit was the target."""
    head = [*network.split.parameters(), *network.tied.parameters(), *network.plain.parameters()]
    encoder = [weights for weights in network.parameters() if all(weights is not other for other in head)]
    optimiser = torch.optim.AdamW(
        [{"params": encoder}, {"params": head}], betas=(0.9, 0.98), weight_decay=0.02, fused=True
    )
    anchors = [weights.detach().clone() for weights in encoder]
    counts, done = torch.zeros(len(plain_of_unit)), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        counts, done = saved["counts"], saved["step"]

    for step in range(done + 1, steps + 1):
        pace = top_pace * min(step / _WARM_UP_STEPS, 1, (steps - step + 1) / (_DECAY_SHARE * steps))
        for group, rate in zip(optimiser.param_groups, (_ENCODER_RATE, _HEAD_RATE), strict=True):
            group["lr"] = rate * pace
        bands, positions, mask, units = (None if part is None else torch.from_numpy(part) for part in batches[step])
        assert units is not None
        frames = network(bands, positions, mask)[0].flatten(0, 1)
        units = units.flatten()
        # Neighbouring frames teach much the same, and the output layer is dear: take one of each pair.
        pair = torch.arange(len(units) // 2)
        chosen = 2 * pair + (pair + step) % 2
        loss = cross_entropy(network.tied(frames[chosen]), units[chosen])
        plain_loss = cross_entropy(network.plain(frames), torch.from_numpy(plain_of_unit)[units])
        optimiser.zero_grad()
        torch.autograd.backward(loss + _PLAIN_WEIGHT * plain_loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        for weights, anchor in zip(encoder, anchors, strict=True):
            weights.data.lerp_(anchor, _PULL_BACK * pace)
        counts += torch.bincount(units, minlength=len(counts))
        report(step, loss.item())
        if step % _CHECKPOINT_STEPS == 0 or step == steps:
            with atomic_path(checkpoint) as scratch:
                torch.save(
                    {
                        "network": network.state_dict(),
                        "optimiser": optimiser.state_dict(),
                        "counts": counts,
                        "step": step,
                    },
                    scratch,
                )
    return counts
