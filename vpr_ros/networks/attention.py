"""Multi-head self-attention, shared by the backbones."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, bias: bool = True) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width, bias=bias)
        self.proj = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:  # (B, N, D)
        if torch.onnx.is_in_onnx_export():
            return self.proj(self._fused(x))
        query, key, value = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return self.proj(
            F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        )

    def _fused(self, x: Tensor) -> Tensor:
        """The same as one operator of ONNX Runtime, which saves a third of a forward pass."""
        bias = x.new_zeros(self.qkv.out_features) if self.qkv.bias is None else self.qkv.bias
        return torch.onnx.ops.symbolic(
            "com.microsoft::Attention",
            (x, self.qkv.weight.T, bias),
            {"num_heads": self.heads},
            dtype=x.dtype,
            shape=x.shape,
            version=1,
        )
