"""Muon (Jordan et al. 2024) for convolution kernels, and AdamW for the other parameters.

In a short run, orthogonalized updates converge much further than AdamW alone.
"""

from typing import Any

import torch
from torch import Tensor, nn

from mural_training.mixed_precision import enable_mixed_precision
from mural_training.networks.blocks import StarBlock
from mural_training.networks.dkr_yolo.warehouse import Warehouse

NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_ITERATION_COUNT = 5
MOMENTUM, WEIGHT_DECAY = 0.9, 0.05


def _orthogonalize_matrices(matrices: list[Tensor]) -> list[Tensor]:
    """Return `matrices` with their singular values set to approximately 1.

    The matrices are zero-padded into one batch. The iteration keeps the padding at zero.
    """
    wide = [matrix.T if len(matrix) > matrix.shape[1] else matrix for matrix in matrices]
    padded_shape = map(max, zip(*(matrix.shape for matrix in wide), strict=True))
    x = wide[0].new_zeros(len(wide), *padded_shape)
    for padded, matrix in zip(x, wide, strict=True):
        padded[: len(matrix), : matrix.shape[1]] = matrix
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    x /= x.norm(dim=(1, 2), keepdim=True) + 1e-12
    with enable_mixed_precision(x.device.type):
        for _ in range(NEWTON_SCHULZ_ITERATION_COUNT):
            gram = x @ x.mT
            polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
            x = torch.baddbmm(x, polynomial, x, beta=linear)
    results = (
        padded[: len(matrix), : matrix.shape[1]] for padded, matrix in zip(x, wide, strict=True)
    )
    return [
        result if result.shape == matrix.shape else result.T
        for result, matrix in zip(results, matrices, strict=True)
    ]


class Muon(torch.optim.Optimizer):
    """Muon for kernels of any rank, with updates scaled to suit AdamW's learning rates.

    torch.optim.Muon accepts only 2-D parameters.
    """

    def __init__(self, parameter_groups: list[dict[str, Any]]) -> None:
        super().__init__(parameter_groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            # A GPU is limited by launch overhead, so it gets one padded batch. A CPU is limited by
            # arithmetic, so it gets one batch per shape.
            batches: dict[Any, list[Tensor]] = {}
            for kernel in group["params"]:
                if kernel.grad is not None:
                    batches.setdefault(kernel.is_cuda or kernel.shape, []).append(kernel)
            for kernels in batches.values():
                self._update_kernels(kernels, group["lr"])

    def _update_kernels(self, kernels: list[Any], learning_rate: float) -> None:
        for kernel in kernels:
            if not self.state[kernel]:
                self.state[kernel]["velocity"] = torch.zeros_like(kernel)
        velocities = [self.state[kernel]["velocity"] for kernel in kernels]
        gradients = [kernel.grad for kernel in kernels]
        torch._foreach_lerp_(velocities, gradients, 1 - MOMENTUM)
        nesterov_updates = torch._foreach_lerp(gradients, velocities, MOMENTUM)
        torch._foreach_mul_(kernels, 1 - learning_rate * WEIGHT_DECAY)
        updates = _orthogonalize_matrices([update.flatten(1) for update in nesterov_updates])
        for kernel, update in zip(kernels, updates, strict=True):
            step_size = learning_rate * 0.2 * max(update.shape) ** 0.5
            kernel.sub_(update.unflatten(1, kernel.shape[1:]), alpha=step_size)


def create_optimizers(network: nn.Module, backbone: nn.Module) -> dict[str, torch.optim.Optimizer]:
    """Return Muon and AdamW for `network`, each with two groups: `backbone`, then the rest.

    Muon updates the kernels that mix hidden channels. AdamW updates the depthwise kernels, the
    output layers and all other parameters.
    """
    kernels: list[Tensor] = [
        module.weight
        for module in network.modules()
        if isinstance(module, nn.Conv2d) and module.groups == 1 and module.bias is None
    ]
    kernels += [
        next(layer.parameters())
        for block in network.modules()
        if isinstance(block, StarBlock)
        for layer in (block.gate, block.value, block.star_projection)
    ]
    kernels += [module.cells for module in network.modules() if isinstance(module, Warehouse)]
    kernel_ids, backbone_ids = set(map(id, kernels)), set(map(id, backbone.parameters()))
    remaining = [x for x in network.parameters() if x.requires_grad and id(x) not in kernel_ids]

    def split_groups(parameters: list[Any]) -> list[dict[str, Any]]:
        return [
            {"params": [x for x in parameters if id(x) in backbone_ids]},
            {"params": [x for x in parameters if id(x) not in backbone_ids]},
        ]

    adam = torch.optim.AdamW(split_groups(remaining), betas=(0.9, 0.99), weight_decay=0, fused=True)
    return {"muon": Muon(split_groups(kernels)), "adam": adam}
