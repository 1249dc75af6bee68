"""Train the voice detector on the speech, noise and rooms of `en-us`. docs/models.md has the command."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor, nn

from wfst_asr.arrays import Array
from wfst_asr.corpus import read_corpus
from wfst_asr.features import FRAME_RATE
from wfst_asr.features.logmel import HOP, RATE
from wfst_asr.features.steadiness import short_spectra
from wfst_asr.features.voice import BANDS, FRAMES_A_STEP, HANGOVER_SECONDS, WEIGHTS, voice_features
from wfst_asr.model.builtin import load_model
from wfst_asr.progress import silent
from wfst_asr.recognizer.vocabulary import Vocabulary
from wfst_asr.train.augment.degrade import degrade
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.neural.batches import Batches
from wfst_asr.train.neural.recipe import aligned
from wfst_asr.train.neural.targets import write_examples
from wfst_asr.workers import LOCAL

WIDTH, BATCH, PASSES = 96, 64, 10
ROW_FRAMES, CROWDS = 1_280, 300


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.of_two_frames, self.of_step = nn.Linear(4 * BANDS, WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.gru, self.output = nn.GRU(WIDTH, WIDTH, batch_first=True), nn.Linear(WIDTH, 1)

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        steps = self.of_two_frames(features).relu().view(len(features), -1, 2 * WIDTH)
        states, state = self.gru(self.of_step(steps).relu(), state)
        return self.output(states)[..., 0], state

    def arrays(self) -> dict[str, Array]:
        layers = {name: (one.weight, one.bias) for name, one in self.named_children() if one is not self.gru}
        layers["gates"] = self.gru.weight_ih_l0, self.gru.bias_ih_l0
        layers["recurrent"] = self.gru.weight_hh_l0, self.gru.bias_hh_l0
        return {name: torch.column_stack(two).T.detach().half().numpy() for name, two in layers.items()}


def crowd(batches: Batches, surroundings: Surroundings, number: int) -> Array:
    """Several people across a room, none of whom speaks to us."""
    random, length = np.random.default_rng([1, number]), ROW_FRAMES * HOP
    talk = partial(batches.talk, random)
    voices = (one / one.std() * random.lognormal(0, 0.4) for one in map(talk, [length] * random.integers(4, 14)))
    return degrade(random, sum(voices), surroundings, talk, room_chance=1)


def row(batches: Batches, surroundings: Surroundings, silence_units: Array, number: int) -> tuple[Array, Array]:
    """The features and targets of two recordings end to end, so that the place and the volume change."""
    random, parts = np.random.default_rng(number), []
    for frames in (first := int(random.integers(80, ROW_FRAMES - 80))), ROW_FRAMES - first:
        if random.random() < 0.2:
            nobody = np.zeros(frames * HOP, np.float32)
            samples, spoken = degrade(random, nobody, surroundings, partial(batches.talk, random)), np.zeros(frames)
        else:
            pause, longest = random.choice([60, 300, 500]), random.choice([60, 150, 400])
            samples, units = batches.recording(random, frames, (10, pause), longest)
            spoken = ~np.isin(units, silence_units)
        samples = samples[: frames * HOP] * np.float32(10 ** (random.normal(0, 8) / 20))
        if random.random() < 0.05:  # a noise gate, or an editor's silence
            samples *= np.repeat(np.convolve(spoken, np.ones(random.integers(5, 40)), "same") > 0, HOP)
        parts.append((samples, spoken))
    samples, spoken = map(np.concatenate, zip(*parts, strict=True))
    features = voice_features(short_spectra(np.pad(samples, (HOP, 0)), RATE), np.zeros(BANDS + 1, np.float32))
    lately = np.convolve(spoken, np.ones(round(HANGOVER_SECONDS * FRAME_RATE)))[:ROW_FRAMES] > 0
    return features.astype(np.float16), lately[FRAMES_A_STEP - 1 :: FRAMES_A_STEP]


def fit(rows: list[tuple[Array, Array]]) -> Network:
    torch.manual_seed(0)
    network, state = Network(), torch.zeros(1, BATCH, WIDTH)
    matrices = {one for one in network.parameters() if one.ndim == 2 and len(one) > 1}
    optimisers = [
        torch.optim.Muon(
            [one for one in network.parameters() if one in matrices], 3e-3, 0.05, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW([one for one in network.parameters() if one not in matrices], 3e-3, weight_decay=0),
    ]
    schedules = [torch.optim.lr_scheduler.LinearLR(one, 1, 0, PASSES * (len(rows) // BATCH)) for one in optimisers]
    for number in range(PASSES):
        losses = []
        for chosen in torch.randperm(len(rows))[: len(rows) // BATCH * BATCH].view(-1, BATCH).tolist():
            features, targets = (torch.from_numpy(np.stack([rows[at][part] for at in chosen])) for part in (0, 1))
            # Half the rows go on from another's state, since a stream's lasts for days.
            logits, state = network(features.float(), state.detach() * (torch.rand(BATCH, 1) < 0.5))
            loss = nn.functional.binary_cross_entropy_with_logits(logits, targets.float())
            network.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            for one in *optimisers, *schedules:
                one.step()
            losses.append(loss.item())
        print(f"pass {number + 1}: loss {np.mean(losses):.4f}", flush=True)
    return network


@click.command()
@click.argument("speech", nargs=-1, required=True)
@click.option("--noise", multiple=True)
@click.option("--rooms", multiple=True)
@click.option("--hours", default=100.0, help="Of degraded speech to learn from. Each takes 90 MB.")
@click.option("--work", type=Path, required=True, help="A folder for the alignments. Those that it has are used.")
def main(speech: list[str], noise: list[str], rooms: list[str], hours: float, work: Path) -> None:
    model, surroundings = load_model(), Surroundings.read(noise, rooms)
    write = partial(write_examples, model, Vocabulary().pronouncer(model), None)
    silence_units = model.acoustics.silence_units
    work.mkdir(exist_ok=True)
    files = aligned(read_corpus(*speech, transcribed=False), work, write, LOCAL, silent)
    talkers = Batches(files, surroundings, silence_units[0], ROW_FRAMES, 0)
    crowds = np.concatenate([crowd(talkers, surroundings, number) for number in range(CROWDS)])
    surroundings = replace(surroundings, noises=[*surroundings.noises, crowds, crowds])
    batches = Batches(files, surroundings, silence_units[0], ROW_FRAMES, 0)
    count = round(hours * 3_600 * FRAME_RATE / ROW_FRAMES)
    np.savez(WEIGHTS, **fit([row(batches, surroundings, silence_units, number) for number in range(count)]).arrays())


if __name__ == "__main__":
    main()
