"""The training loop."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from wfst_asr.arrays import Array
from wfst_asr.io.files import atomic_path
from wfst_asr.train.neural.batches import Batch, Batches
from wfst_asr.train.neural.device import half_precision
from wfst_asr.train.neural.frozen import EncodedBatches
from wfst_asr.train.neural.network import Head

_ENCODER_RATE, _HEAD_RATE = 1.8e-4, 2e-3
_SHORTEST_MEMORY_STEPS = 800
_WARM_UP_STEPS, _DECAY_SHARE = 100, 0.5
_PLAIN_WEIGHT = 0.3
_REPORT_STEPS, _CHECKPOINT_STEPS = 50, 200


@dataclass(frozen=True)
class Schedule:
    steps: int
    top_pace: float = 1.0
    """Scales the learning rates."""

    def pace(self, step: int) -> float:
        return self.top_pace * min(step / _WARM_UP_STEPS, 1, (self.steps - step + 1) / (_DECAY_SHARE * self.steps))


def fit(
    network: Head,
    batches: Batches | EncodedBatches,
    plain_of_unit: Array,
    schedule: Schedule,
    device: str,
    checkpoint: Path,
    report: Callable[[int, float | None], None],
) -> Array:
    """Train, from the checkpoint if there is one. Returns how often each unit was the target.

    `report` gets each step's number, and now and then the mean loss since the last time.
    """
    network.to(device)
    encoder = network.pretrained()
    head = [weights for weights in network.parameters() if all(weights is not other for other in encoder)]
    optimiser = torch.optim.AdamW(
        [{"params": encoder}, {"params": head}], betas=(0.9, 0.98), weight_decay=0.02, fused=True
    )
    # The encoder is drawn back to its starting weights, over about one pass through the corpus. A few hours of
    # speech would otherwise wash out the robustness to noise that it came with.
    anchors = [weights.detach().clone() for weights in encoder]
    pull_back = 1 / max(batches.steps_in_a_pass, _SHORTEST_MEMORY_STEPS)
    plain, counts, done = torch.from_numpy(plain_of_unit).to(device), torch.zeros(len(plain_of_unit), device=device), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, device, weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        counts, done = saved["counts"], saved["step"]

    kind, half, losses = torch.device(device).type, half_precision(device), []
    scaler = torch.amp.GradScaler(kind, enabled=half is torch.float16)
    for step, batch in enumerate(_loader(batches, range(done + 1, schedule.steps + 1), kind), done + 1):
        pace = schedule.pace(step)
        for group, rate in zip(optimiser.param_groups, (_ENCODER_RATE, _HEAD_RATE), strict=True):
            group["lr"] = rate * pace
        bands, positions, mask, units = (None if part is None else part.to(device, non_blocking=True) for part in batch)
        assert units is not None
        units = units.flatten()
        with torch.autocast(kind, half, enabled=half is not None):
            tied_loss, plain_loss = _losses(
                network, network(bands, positions, mask)[0].flatten(0, 1), units, plain, step
            )
        optimiser.zero_grad()
        torch.autograd.backward(scaler.scale(tied_loss + _PLAIN_WEIGHT * plain_loss))
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        scaler.step(optimiser)
        scaler.update()
        with torch.no_grad():
            for weights, anchor in zip(encoder, anchors, strict=True):
                weights.lerp_(anchor, pull_back * pace)
        counts.index_add_(0, units, torch.ones(len(units), device=device))
        losses.append(tied_loss.detach())
        if step % _REPORT_STEPS and step < schedule.steps:  # reading a loss would make a GPU wait
            report(step, None)
        else:
            report(step, torch.stack(losses).mean().item())
            losses = []
        if step % _CHECKPOINT_STEPS == 0 or step == schedule.steps:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            with atomic_path(checkpoint) as scratch:
                torch.save(state | {"counts": counts, "step": step}, scratch)
    network.cpu()
    return counts.cpu().numpy()


def _losses(network: Head, frames: Tensor, units: Tensor, plain: Tensor, step: int) -> tuple[Tensor, Tensor]:
    # Neighbouring frames teach much the same, and the output layer is dear: take one of each pair.
    pair = torch.arange(len(units) // 2, device=units.device)
    chosen = 2 * pair + (pair + step) % 2
    return _cross_entropy(network.tied(frames[chosen]), units[chosen]), _cross_entropy(
        network.plain(frames), plain[units]
    )


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Spelled out, because on a CPU the gradient of torch's own takes a fifth of the whole step."""
    return -(logits.softmax(1, dtype=torch.float32).gather(1, targets[:, None]) + 1e-30).log().mean()


def _loader(batches: Dataset[Batch], steps: range, kind: str) -> DataLoader[Batch]:
    """Worker processes degrade the audio: as many as it takes to keep a GPU busy, and one beside a CPU."""
    workers = 1 if kind == "cpu" else max((os.cpu_count() or 2) - 1, 1)
    return DataLoader(batches, None, sampler=steps, num_workers=workers, pin_memory=kind == "cuda")
