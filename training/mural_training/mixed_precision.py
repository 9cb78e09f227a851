"""Device selection, and bfloat16 autocasting on the devices that support it natively."""

import torch
from torch import Tensor, nn


def select_device() -> torch.device:
    """Return the CUDA device if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def enable_mixed_precision(device_type: str = "cpu") -> torch.autocast:
    """Return a bfloat16 autocast context, which is disabled on a CPU without AVX-512 BF16.

    Emulated bfloat16 is many times slower than float32.
    """
    is_native = device_type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device_type, torch.bfloat16, is_native)


class _FullPrecisionConv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.float()).to(x.dtype)


def disable_depthwise_autocast(network: nn.Module) -> None:
    """Make the large-kernel and strided depthwise convolutions of `network` run in float32.

    CPUs have no bfloat16 kernels for their gradients, and the fallback is up to 100 times slower.
    """
    for layer in network.modules():
        if type(layer) is not nn.Conv2d or layer.groups == 1:
            continue
        if layer.kernel_size[0] > 3 or layer.stride[0] > 1:
            layer.__class__ = _FullPrecisionConv
