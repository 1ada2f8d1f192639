"""The networks of the preset `dino`. Each is defined once, and runs on ONNX Runtime or PyTorch."""
