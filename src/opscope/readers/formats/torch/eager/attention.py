"""Attention on the meta device, where PyTorch has no kernel to choose and spells it out."""

from typing import Any

import torch


def as_a_device_fuses_it(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """Run `scaled_dot_product_attention` without keeping its scores for the backward pass."""
    given, mask = (query, key, value), attn_mask
    is_fusable = all(it.is_meta and it.dim() == 4 and it.dtype == query.dtype for it in given)
    is_trained = torch.is_grad_enabled() and any(it.requires_grad for it in given)
    if not (is_fusable and is_trained) or (mask is not None and mask.requires_grad):
        return torch.nn.functional.scaled_dot_product_attention(
            *given, mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    if mask is not None and mask.dtype == torch.bool:
        mask = query.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf)
    if not dropout_p:
        flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        return flash(*given, 0.0, is_causal, attn_mask=mask, scale=scale)[0]
    if (copies := query.shape[1] // key.shape[1]) > 1:
        given = query, key.repeat_interleave(copies, 1), value.repeat_interleave(copies, 1)
    efficient = torch.ops.aten._scaled_dot_product_efficient_attention
    return efficient(*given, mask, True, dropout_p, is_causal, scale=scale)[0]
