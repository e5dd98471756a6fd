"""Tiny pipelines of the real classes, built from configs, with random weights."""

import string

import torch
from diffusers import (
    AutoencoderKL,
    EulerDiscreteScheduler,
    FlowMatchEulerDiscreteScheduler,
    FluxPipeline,
    FluxTransformer2DModel,
    PNDMScheduler,
    StableDiffusionPipeline,
    StableDiffusionXLPipeline,
    UNet2DConditionModel,
)
from transformers import (
    CLIPTextConfig,
    CLIPTextModel,
    CLIPTextModelWithProjection,
    CLIPTokenizer,
    T5Config,
    T5EncoderModel,
    T5Tokenizer,
)

BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
TOKENS = 16


def autoencoder(widths=(8,) * 4, **options):
    return AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=widths,
        norm_num_groups=4,
        **options,
    )


def clip(kind=CLIPTextModel, width=16):
    letters = [*string.ascii_lowercase, *(letter + "</w>" for letter in string.ascii_lowercase)]
    vocabulary = {t: i for i, t in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    config = CLIPTextConfig(
        vocab_size=len(vocabulary),
        hidden_size=width,
        projection_dim=width,
        intermediate_size=16,
        num_hidden_layers=3,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    return kind(config), CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=TOKENS)


def sd1():
    torch.manual_seed(0)
    unet = UNet2DConditionModel(
        sample_size=16,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        block_out_channels=(16, 16),
        layers_per_block=1,
        norm_num_groups=4,
        cross_attention_dim=16,
        attention_head_dim=2,
    )
    scheduler = PNDMScheduler(**BETAS, steps_offset=1)
    return StableDiffusionPipeline(autoencoder(), *clip(), unet, scheduler, None, None, None, False)


def sdxl(vae=None, widths=(8, 16, 16), depths=1, heads=2, side=16):
    """Like the real one, it has no attention at its finest level."""
    torch.manual_seed(0)
    (first, tokenizer), (second, _) = clip(), clip(CLIPTextModelWithProjection, 8)
    unet = UNet2DConditionModel(
        sample_size=side,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        block_out_channels=widths,
        transformer_layers_per_block=depths,
        layers_per_block=1,
        norm_num_groups=4,
        cross_attention_dim=16 + 8,
        attention_head_dim=heads,
        use_linear_projection=True,
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=6 * 4 + 8,
    )
    scheduler = EulerDiscreteScheduler(**BETAS, steps_offset=1, timestep_spacing="leading")
    return StableDiffusionXLPipeline(
        vae or autoencoder(), first, second, tokenizer, tokenizer, unet, scheduler
    )


def flux(vae=None, depths=(1, 1), heads=2, head_width=8):
    torch.manual_seed(0)
    vae = vae or autoencoder(latent_channels=2, shift_factor=0.1, scaling_factor=0.4)
    pieces = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase]
    tokenizer = T5Tokenizer(vocab=[(p, 0.0) for p in pieces], extra_ids=0, model_max_length=TOKENS)
    t5 = T5Config(vocab_size=len(pieces), d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    transformer = FluxTransformer2DModel(
        in_channels=4 * vae.config.latent_channels,
        num_layers=depths[0],
        num_single_layers=depths[1],
        attention_head_dim=head_width,
        num_attention_heads=heads,
        joint_attention_dim=8,
        pooled_projection_dim=16,
        guidance_embeds=True,
        axes_dims_rope=(head_width // 2, head_width // 4, head_width // 4),
    )
    scheduler = FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)
    return FluxPipeline(scheduler, vae, *clip(), T5EncoderModel(t5).eval(), tokenizer, transformer)


FAMILIES = {"sd1": sd1, "sdxl": sdxl, "flux": flux}
