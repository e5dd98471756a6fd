"""Trains a `UNet`."""

from statistics import fmean

import torch

from benchmarks.paper.unet import NO_CLASS

BATCH = 32
LEARNING_RATE = 2e-3
WARM_UP_STEPS = 30
UNCONDITIONED_SHARE = 0.1
REPORTED_STEPS = 250


def fit(model, images, labels, steps, rate=LEARNING_RATE):
    """`images(indices)` gives a batch. They come in shuffled epochs: whole, and never mirrored.

    The learning rate falls linearly to 0. The biases of the positions end as their average over the
    run, with weights that rise linearly, as single steps leave more noise in them than signal.
    """
    named = dict(model.named_parameters())
    inner = [n for n in named if n.endswith("matrix") and not n.startswith(("enter", "leave"))]
    matrices = [named.pop(name) for name in inner]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(named.values(), betas=(0.9, 0.99), fused=True),
    ]
    order = torch.cat(
        [torch.randperm(len(labels)) for _ in range(steps * BATCH // len(labels) + 1)]
    )
    average, losses = model.positions.detach().clone(), []
    for step, chosen in enumerate(order.split(BATCH)[:steps]):
        told = labels[chosen].masked_fill(torch.rand(BATCH) < UNCONDITIONED_SHARE, NO_CLASS)
        loss = model.loss(images(chosen), told)
        model.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            share = min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()
        average.lerp_(model.positions.detach(), 2 / (step + 2))
        losses.append(loss.item())
        if len(losses) % REPORTED_STEPS == 0:
            print(f"Step {step + 1}: loss {fmean(losses[-REPORTED_STEPS:]):.3f}", flush=True)
    model.positions.data.copy_(average)
