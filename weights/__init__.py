"""The ONNX graphs of the mark, and their model card."""
