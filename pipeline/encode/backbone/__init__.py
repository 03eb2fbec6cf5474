"""Patch tokens from a frozen DINOv2, run by ONNX Runtime."""
