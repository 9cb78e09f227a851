"""Commands that detect, compare and restore damage."""
