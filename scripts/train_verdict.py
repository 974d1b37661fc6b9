"""Train the network that tells a person's top from a thing's, on simulated scenes, and write its weights as C.

Run it, then `make build`, after any change to what the verdict sees. It needs `pip install ".[train]"`, the Debian
package sweethome3d-furniture, and the bodies in ../shared/people.
"""

import ctypes
import math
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
from verdict_examples import Examples, examples

WEIGHTS = Path(__file__).parents[1] / "cext/detector/verdict_weights.h"
MEASURES = [name for name, _ in ffi.typeof("DsMeasures").fields]
SCENES_PER_FILE = 250
# The groups and the outputs of each layer. Each group of a picture layer joins four groups of the layer before.
PICTURE_LAYERS = ((64, 32), (16, 48), (4, 64))
LAST_LAYERS = ((1, 96), (1, 48), (1, 16))
BATCH = 1024
LEARNING_RATE = 0.005
WARM_UP_STEPS = 200
STEPS_PER_DRAW = 200
EASY_CHANCE = 0.12  # of being drawn, for a top that is judged rightly; one that is judged wrongly has 1 more
WEIGHT_DECAY = 0.03
JITTER = 0.2  # of each measure's spread, so that no verdict hangs on a quirk of the simulator
PLACE_WEIGHT = 2.0  # of a metre's error in the place, against a nat of the verdict
MALLOC_OPTIONS = {-1: 1 << 30, -3: 1 << 25}  # glibc's trim and mmap thresholds, or page faults take most of a step
# The C code works in whole numbers. These limits keep its sums within 32 bits.
MOST_WEIGHT, MOST_VALUE = 999, 4095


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
        return self.values(pictures, measures)[-1].float()

    def values(self, pictures: Tensor, measures: Tensor) -> list[Tensor]:
        """The outputs of each layer. Those of the last picture layer are joined by the measures."""
        measures = (measures.clamp(self.least, self.most) - self.mean) / self.spread
        measures += JITTER * self.training * torch.randn_like(measures)
        values = [pictures / lib.DS_SHAPE_STEPS]
        for index, layer in enumerate(self.layers):
            sums = layer(values[-1])
            outputs = sums if layer is self.layers[-1] else sums.relu()
            is_joined = index == len(PICTURE_LAYERS) - 1
            values.append(torch.cat([outputs, measures.to(outputs.dtype)], dim=1) if is_joined else outputs)
        return values[1:]


def _file_of_examples(number: int) -> Path:
    """Making them takes longer than the training, so they are kept in the build folder."""
    path = BUILD / f"examples-{number}.npz"
    if not path.exists():
        seeds = range(number * SCENES_PER_FILE, (number + 1) * SCENES_PER_FILE)
        scenes = map(examples, seeds)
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


def losses_of(outputs: Tensor, truths: Tensor) -> Tensor:
    labels = truths[:, 0]
    nats = nn.functional.binary_cross_entropy_with_logits(outputs[:, 0], labels.nan_to_num(), reduction="none")
    misses_m = (outputs[:, 1:4] - truths[:, 1:]).clamp(-2, 2)
    place_m = (misses_m.square().sum(dim=1) + 1e-4).sqrt()
    doubt_m = (outputs[:, 4] - misses_m[:, :2].detach().norm(dim=1)).abs()
    return nats * labels.isfinite() + (labels != 0) * (PLACE_WEIGHT * place_m + doubt_m)


def train(found: Examples, steps: int) -> Network:
    """Most tops are easy, so hard ones are drawn more often. Each then weighs less, so that no bias comes of it."""
    for option, size in MALLOC_OPTIONS.items():
        ctypes.CDLL(None).mallopt(option, size)
    torch.manual_seed(0)
    pictures, measures, truths = map(torch.from_numpy, found)
    network = Network(measures)
    matrices = [layer.weights for layer in network.layers[:-1]]
    others = [it for it in network.parameters() if all(it is not matrix for matrix in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, LEARNING_RATE, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True),
    ]
    mirror_order = _mirror_order()
    chances = torch.full((len(truths),), 0.5)
    for step in tqdm(range(steps), disable=None):
        if step % STEPS_PER_DRAW == 0:
            draws = torch.multinomial(chances, STEPS_PER_DRAW * BATCH, replacement=True).reshape(-1, BATCH)
            weights = chances.mean() / chances[draws]
        picks = draws[step % STEPS_PER_DRAW]
        batch, wanted = pictures.index_select(0, picks), truths[picks]
        if step % 2:
            batch = batch.gather(1, mirror_order.expand(BATCH, -1))
            wanted[:, 1] *= -1
        with torch.autocast("cpu", torch.bfloat16):
            outputs = network(batch.to(torch.bfloat16), measures[picks])
        network.zero_grad()
        (losses_of(outputs, wanted) * weights[step % STEPS_PER_DRAW]).mean().backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
            optimiser.step()
        chances[picks] = EASY_CHANCE + (outputs[:, 0].detach().sigmoid() - wanted[:, 0]).abs().nan_to_num().sqrt()
    network.eval()
    return network


def _table(kind: str, name: str, values: Tensor, form: str) -> str:
    numbers = textwrap.fill(" ".join(f"{value:{form}}," for value in values.flatten().tolist()), 116)
    return f"static const {kind} {name}[] = {{\n{textwrap.indent(numbers, '    ')}\n}};"


def write_weights(network: Network, found: Examples) -> None:
    """Each layer's outputs are counted in steps so small that the greatest in `found` is MOST_VALUE of them."""
    lines = ["/* Written by scripts/train_verdict.py. docs/figures.md credits the models that it was trained on. */"]
    lines += [f"TRAINED_ON({name}, {place});" for place, name in enumerate(MEASURES)]
    lines += [_table("float", it.upper(), getattr(network, it), ".4g") for it in ("least", "most", "mean", "spread")]
    network.requires_grad_(False)
    every = len(found.truths) // 20_000 + 1
    values = network.values(torch.from_numpy(found.pictures[::every]), torch.from_numpy(found.measures[::every]))
    steps = [lib.DS_SHAPE_STEPS, *(MOST_VALUE / float(it.abs().max()) for it in values)]
    rows = []
    for index, layer in enumerate(network.layers):
        gain = steps[index + 1] / steps[index]
        shift = math.floor(math.log2(MOST_WEIGHT / gain / float(layer.weights.abs().max())))
        weights = nn.functional.pad(layer.weights * gain * 2**shift, (0, 0, 0, len(layer.weights) % 2))
        in_pairs = weights.reshape(len(weights) // 2, 2, -1).transpose(1, 2)
        lines.append(_table("int16_t", f"WEIGHTS_{index}", in_pairs.round().int(), "d"))
        biases = (layer.biases * steps[index + 1] + 0.5) * 2**shift  # the half makes the shift round
        lines.append(_table("int32_t", f"BIASES_{index}", biases.round().int(), "d"))
        least = "-MOST_VALUE" if layer is network.layers[-1] else "0"
        sizes = f"{len(layer.biases)}, {layer.weights.shape[0]}, {layer.weights.shape[1]}"
        rows.append(f"    {{{sizes}, {shift}, {least}, WEIGHTS_{index}, BIASES_{index}}},")
    lines += ["static const Layer LAYERS[] = {", *rows, "};"]
    lines.append(f"enum {{ LAYER_COUNT = {len(rows)}, LAST_PICTURE_LAYER = {len(PICTURE_LAYERS) - 1} }};")
    lines.append(f"enum {{ WIDEST_LAYER = {max(it.shape[1] for it in values)} }};")
    lines.append(
        f"static const float MEASURE_STEPS = {steps[len(PICTURE_LAYERS)]:.6g}, OUTPUT_STEPS = {steps[-1]:.6g};\n"
    )
    WEIGHTS.write_text("\n".join(lines), "utf-8")


@click.command(help=__doc__)
@click.option("--scenes", default=24_000, help="How many to learn from. Delete build/scenery/examples-* to renew them.")
@click.option("--steps", default=150_000, help="Of learning, each from a thousand tops.")
@click.option("-j", "--jobs", type=click.IntRange(1), default=os.cpu_count(), help="Processes, and then threads.")
def main(scenes: int, steps: int, jobs: int) -> None:
    found = gather(scenes, jobs)
    print(f"{len(found.truths)} tops, {np.mean(found.truths[:, 0] == 1):.0%} of them people's")
    torch.set_num_threads(jobs)
    write_weights(train(found, steps), found)


if __name__ == "__main__":
    main()
