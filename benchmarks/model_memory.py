"""Works out the memory that an SDXL base takes at 1024 px, from its configs and with no weights.

Usage: python -m benchmarks.model_memory

The networks run on fake tensors, which have sizes and no values. The figures leave out a card's
own overheads: its context, its allocator's slack and its convolutions' work space.
"""

import weakref

import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks import runs
from coprguard_cli.generators.autoencoder import Autoencoder
from coprguard_cli.generators.devices import CPU, weight_bytes

UNET = {
    "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
    "up_block_types": ("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
    "block_out_channels": (320, 640, 1280),
    "transformer_layers_per_block": (1, 2, 10),
    "attention_head_dim": (5, 10, 20),
    "cross_attention_dim": 2048,
    "use_linear_projection": True,
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": 2816,
}
VAE = {
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "block_out_channels": (128, 256, 512, 512),
    "layers_per_block": 2,
}
SIDE = 1024


class Peak(TorchDispatchMode):
    """The most bytes that the tensors made inside it held at once."""

    def __init__(self):
        super().__init__()
        self.live, self.bytes = weakref.WeakKeyDictionary(), 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        given = [t.untyped_storage() for t in tree_leaves(arguments) if torch.is_tensor(t)]
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            if not any(tensor.untyped_storage() is storage for storage in given):
                self.live[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
        self.bytes = max(self.bytes, sum(self.live.values()))
        return result


def row(name, network, work):
    with Peak() as peak:
        work()
    millions = sum(weight.numel() for weight in network.parameters()) / 1e6
    sizes = weight_bytes(network), peak.bytes, weight_bytes(network) + peak.bytes
    return [name, f"{millions:,.0f} M", *(f"{size / 1e9:.2f}" for size in sizes)]


def denoiser_row():
    torch.set_default_dtype(torch.float16)
    unet = UNet2DConditionModel(**UNET).requires_grad_(False)
    added = {"text_embeds": torch.zeros(2, 1280), "time_ids": torch.zeros(2, 6)}
    inputs = torch.zeros(2, 4, SIDE // 8, SIDE // 8), torch.ones(2), torch.zeros(2, 77, 2048)
    torch.set_default_dtype(torch.float32)
    return row("U-Net, two latents, float16", unet, lambda: unet(*inputs, added_cond_kwargs=added))


def autoencoder_rows():
    """In float32, as on a card without bfloat16. With it, all figures halve."""
    model, coder = AutoencoderKL(**VAE).requires_grad_(False), Autoencoder(CPU)
    coder.dtype, coder._model = torch.float32, model
    coder._memory.make_room = lambda *_, **__: None  # fake weights cannot be moved
    pixels, latent = torch.zeros(3, SIDE, SIDE), torch.zeros(4, SIDE // 8, SIDE // 8)
    return [
        row("Encoding, float32", model, lambda: coder.latent(pixels)),
        row("Decoding, float32", model, lambda: model.decode(latent[None])),
    ]


if __name__ == "__main__":
    with FakeTensorMode():
        rows = [denoiser_row(), *autoencoder_rows()]
    runs.print_table(["Step", "Parameters", "Weights, GB", "Work, GB", "Together, GB"], rows)
