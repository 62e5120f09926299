"""ONNX graphs, which onnxruntime runs. `adapter` is the entry."""
