"""Serialization of trained networks: trainable `.pt` weights, and ONNX files for the engine."""
