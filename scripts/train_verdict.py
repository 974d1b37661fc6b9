"""Train the network that tells a person's top from a thing's, on simulated scenes, and write its weights as C.

Run it, then `make build`, after any change to what the verdict sees. It needs `pip install ".[train]"`, the Debian
package sweethome3d-furniture, and the bodies in ../shared/people.
"""

import os
import textwrap
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import torch
from doorsill._native import ffi, lib
from torch import Tensor, nn
from tqdm import tqdm

from scenery.drawing import BUILD
from verdict_examples import STEPS_PER_UNIT, Examples, examples

WEIGHTS = Path(__file__).parents[1] / "cext/detector/verdict_weights.h"
MEASURES = [name for name, _ in ffi.typeof("DsMeasures").fields]
SCENES_PER_FILE = 250
OPEN_FLOOR_EVERY = 10  # files. At a door, few people pass along the picture's edge.
# The groups and the outputs of each layer. Each group of a picture layer joins four groups of the layer before.
PICTURE_LAYERS = ((64, 16), (16, 32), (4, 32))
LAST_LAYERS = ((1, 64), (1, 32), (1, 16))
BATCH = 1024
LEARNING_RATE = 0.006
WEIGHT_DECAY = 0.05
JITTER = 0.2  # of each measure's spread, so that no verdict hangs on a quirk of the simulator
PLACE_WEIGHT = 2.0  # of a metre's error in the place, against a nat of the verdict
WHOLE_WEIGHT = 999  # the largest weight of a layer, as it is written


class Layer(nn.Module):
    """As `Layer` in cext/detector/kernels.h."""

    def __init__(self, groups: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(inputs, outputs) * inputs**-0.5)
        self.biases = nn.Parameter(torch.zeros(groups, outputs))

    def forward(self, values: Tensor) -> Tensor:
        sums = values.reshape(-1, len(self.weights)) @ self.weights
        return sums.reshape(len(values), -1) + self.biases.flatten().to(sums.dtype)


class Network(nn.Module):
    """As `weigh_shape` in cext/detector/verdict.c."""

    def __init__(self, measures: Tensor) -> None:
        super().__init__()
        self.least, self.most = torch.quantile(measures[:500_000], torch.tensor([0.002, 0.998]), dim=0)
        self.spread, self.mean = torch.std_mean(measures.clamp(self.least, self.most), dim=0)
        self.layers = nn.ModuleList()
        values = lib.DS_SHAPE_PIXELS * lib.DS_SHAPE_LAYERS
        for index, (groups, outputs) in enumerate(PICTURE_LAYERS + LAST_LAYERS):
            values += len(MEASURES) * (index == len(PICTURE_LAYERS))
            self.layers.append(Layer(groups, values // groups, outputs))
            values = groups * outputs

    def forward(self, pictures: Tensor, measures: Tensor) -> Tensor:
        measures = (measures.clamp(self.least, self.most) - self.mean) / self.spread
        measures += JITTER * self.training * torch.randn_like(measures)
        values = pictures
        for index, layer in enumerate(self.layers):
            if index == len(PICTURE_LAYERS):
                values = torch.cat([values, measures.to(values.dtype)], dim=1)
            values = layer(values.relu() if 0 < index != len(PICTURE_LAYERS) else values)
            if index == len(PICTURE_LAYERS) - 1:
                values = values.relu()
        return values.float()


def _file_of_examples(number: int) -> Path:
    """Making them takes longer than the training, so they are kept in the build folder."""
    path = BUILD / f"examples-{number}.npz"
    if not path.exists():
        seeds = range(number * SCENES_PER_FILE, (number + 1) * SCENES_PER_FILE)
        scenes = (examples(seed, is_open_floor=number % OPEN_FLOOR_EVERY == 0) for seed in seeds)
        np.savez(path.with_suffix(".part.npz"), *map(np.concatenate, zip(*scenes, strict=True)))
        path.with_suffix(".part.npz").replace(path)
    return path


def gather(scenes: int, jobs: int) -> Examples:
    with ProcessPoolExecutor(jobs) as pool:
        numbers = range(scenes // SCENES_PER_FILE)
        paths = list(tqdm(pool.map(_file_of_examples, numbers), total=len(numbers), disable=None))
    files = [np.load(path) for path in paths]
    return Examples(*(np.concatenate([file[name] for file in files]) for name in files[0]))


def _mirror_order() -> Tensor:
    """The order of a picture's values that mirrors it."""
    places = np.array([lib.ds_shape_place(pixel) for pixel in range(lib.DS_SHAPE_PIXELS)])
    mirrored = places + lib.DS_SHAPE_SIDE - 1 - 2 * (places % lib.DS_SHAPE_SIDE)
    pixels = np.argsort(places)[mirrored]
    return torch.from_numpy((pixels[:, None] * lib.DS_SHAPE_LAYERS + np.arange(lib.DS_SHAPE_LAYERS)).ravel())


def loss_of(outputs: Tensor, truths: Tensor) -> Tensor:
    labels = truths[:, 0]
    nats = nn.functional.binary_cross_entropy_with_logits(outputs[:, 0], labels.nan_to_num(), reduction="none")
    misses_m = (outputs[:, 1:4] - truths[:, 1:]).clamp(-2, 2)
    place_m = (misses_m.square().sum(dim=1) + 1e-4).sqrt()
    doubt_m = (outputs[:, 4] - misses_m[:, :2].detach().norm(dim=1)).abs()
    return (nats * labels.isfinite() + (labels != 0) * (PLACE_WEIGHT * place_m + doubt_m)).mean()


def train(found: Examples, epochs: int) -> Network:
    torch.manual_seed(0)
    pictures, measures, truths = map(torch.from_numpy, found)
    network = Network(measures)
    steps = epochs * len(truths) // BATCH
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.1)
    mirror_order = _mirror_order()
    for step in tqdm(range(steps), disable=None):
        picks = torch.randint(len(truths), (BATCH,))
        batch, wanted = pictures.index_select(0, picks), truths[picks]
        if step % 2:
            batch = batch.gather(1, mirror_order.expand(BATCH, -1))
            wanted[:, 1] *= -1
        with torch.autocast("cpu", torch.bfloat16):
            outputs = network(batch.to(torch.bfloat16) / STEPS_PER_UNIT, measures[picks])
        optimiser.zero_grad()
        loss_of(outputs, wanted).backward()
        optimiser.step()
        schedule.step()
    network.eval()
    return network


def _table(name: str, values: Tensor, form: str) -> str:
    numbers = textwrap.fill(" ".join(f"{value:{form}}," for value in values.flatten().tolist()), 116)
    return f"static const float {name}[] = {{\n{textwrap.indent(numbers, '    ')}\n}};"


def write_weights(network: Network) -> None:
    lines = ["/* Written by scripts/train_verdict.py. docs/figures.md credits the models that it was trained on. */"]
    lines += [f"TRAINED_ON({name}, {place});" for place, name in enumerate(MEASURES)]
    lines += [_table(name.upper(), getattr(network, name), ".4g") for name in ("least", "most", "mean", "spread")]
    rows = []
    for index, layer in enumerate(network.layers):
        scale = float(layer.weights.detach().abs().max()) / WHOLE_WEIGHT
        lines.append(_table(f"WEIGHTS_{index}", (layer.weights / scale).round().int(), "d"))
        lines.append(_table(f"BIASES_{index}", (layer.biases / scale).round().int(), "d"))
        least = "0" if index < len(network.layers) - 1 else "-INFINITY"
        sizes = f"{len(layer.biases)}, {layer.weights.shape[0]}, {layer.weights.shape[1]}"
        rows.append(f"    {{{sizes}, {least}, {scale:.6g}f, WEIGHTS_{index}, BIASES_{index}}},")
    most_values = max(layer.biases.numel() for layer in network.layers)
    lines += ["static const Layer LAYERS[] = {", *rows, "};"]
    lines.append(f"enum {{ LAYER_COUNT = {len(rows)}, LAST_PICTURE_LAYER = {len(PICTURE_LAYERS) - 1} }};")
    lines.append(f"enum {{ MOST_VALUES = {most_values} }};\n")
    WEIGHTS.write_text("\n".join(lines), "utf-8")


@click.command(help=__doc__)
@click.option("--scenes", default=14_000, help="How many to learn from. Delete build/scenery/examples-* to renew them.")
@click.option("--epochs", default=40)
@click.option("-j", "--jobs", type=click.IntRange(1), default=os.cpu_count(), help="Processes, and then threads.")
def main(scenes: int, epochs: int, jobs: int) -> None:
    found = gather(scenes, jobs)
    print(f"{len(found.truths)} tops, {np.mean(found.truths[:, 0] == 1):.0%} of them people's")
    torch.set_num_threads(jobs)
    write_weights(train(found, epochs))


if __name__ == "__main__":
    main()
