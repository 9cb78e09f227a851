"""KernelWarehouse (Li and Yao 2024): per-image kernels, mixed from cells that a stage shares."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class Warehouse(nn.Module):
    """The kernel cells of a stage: one per kernel slot, which is the paper's budget of 1.

    Attributes:
        slot_counts: The number of cells in the kernel of each convolution.
        cells: (cell output channels, cells, cell input channels). The zero cell is not stored.
        temperature: At 1, each slot uses its own cell. At 0, the attention alone sets the mixture.
    """

    temperature: Tensor

    def __init__(self, convolutions: Sequence[nn.Conv2d]) -> None:
        super().__init__()
        out_channels = math.gcd(*(conv.out_channels for conv in convolutions))
        in_channels = math.gcd(*(conv.in_channels for conv in convolutions))
        cell_size = out_channels * in_channels
        self.slot_counts = [conv.weight.numel() // cell_size for conv in convolutions]
        layer_cells = [
            torch.randn(out_channels, count, in_channels) * math.sqrt(2 / (count * out_channels))
            for count in self.slot_counts
        ]
        self.cells = nn.Parameter(torch.cat(layer_cells, 1))
        self.temperature = nn.Buffer(torch.ones(()))


def compute_cell_weights(logits: Tensor, initial_assignment: Tensor, temperature: Tensor) -> Tensor:
    """(..., slots, cells + 1) logits -> signed cell weights, L1-normalized without a softmax."""
    normalized = logits / (logits.abs().sum(-1, keepdim=True) + 1e-3)
    return (1 - temperature) * normalized + temperature * initial_assignment


class WarehouseConv(nn.Module):
    """Dynamic convolution, batch norm and SiLU. (B, C, H, W) -> (B, C', H', W').

    It does not subclass ultralytics' Conv, because `fuse` expects those to have a static kernel.

    Args:
        conv: The static convolution to replace.
        warehouse: The shared cells.
        index: The position of `conv` among the convolutions of `warehouse`.
    """

    initial_assignment: Tensor

    def __init__(self, conv: nn.Conv2d, warehouse: Warehouse, index: int) -> None:
        super().__init__()
        self._warehouse_ref = (warehouse,)  # The tuple stops each layer from registering the cells.
        self.kernel_shape, self.stride = tuple(conv.weight.shape), conv.stride
        start, count = sum(warehouse.slot_counts[:index]), warehouse.slot_counts[index]
        assignment = torch.eye(sum(warehouse.slot_counts) + 1)[start : start + count]
        self.initial_assignment = nn.Buffer(assignment, persistent=False)
        hidden_channels = max(conv.in_channels // 16, 16)
        reduction = nn.Linear(conv.in_channels, hidden_channels)
        expansion = nn.Linear(hidden_channels, assignment.numel())
        for layer in (reduction, expansion):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
            nn.init.zeros_(layer.bias)
        self.attention = nn.Sequential(
            reduction, nn.LayerNorm(hidden_channels), nn.ReLU(), expansion
        )
        self.bn, self.act = nn.BatchNorm2d(conv.out_channels), nn.SiLU()

    def assemble_kernels(self, x: Tensor) -> Tensor:
        """(B, C, H, W) -> (B * C', C, k, k)."""
        (warehouse,) = self._warehouse_ref
        logits = self.attention(x.mean((2, 3))).view(-1, *self.initial_assignment.shape)
        cell_weights = compute_cell_weights(
            logits.float(), self.initial_assignment, warehouse.temperature
        )[..., :-1]
        cell_outputs, _, cell_inputs = map(int, warehouse.cells.shape)
        out_channels, in_channels, size, _ = self.kernel_shape
        slots = cell_weights @ warehouse.cells.transpose(0, 1).flatten(1)
        tiled = slots.view(-1, in_channels // cell_inputs, size * size, cell_outputs, cell_inputs)
        shape = int(x.shape[0]) * out_channels, in_channels, size, size
        return tiled.permute(0, 3, 1, 4, 2).reshape(shape)

    def forward(self, x: Tensor) -> Tensor:
        batch_size, _, height, width = map(int, x.shape)
        out_channels, _, size, _ = self.kernel_shape
        stacked = x.reshape(1, -1, height, width)
        y = functional.conv2d(
            stacked, self.assemble_kernels(x), None, self.stride, size // 2, groups=batch_size
        )
        return self.act(self.bn(y.reshape(batch_size, out_channels, *map(int, y.shape[2:]))))
