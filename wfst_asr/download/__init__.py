"""Getting a large model: its published weights, checked, and rewritten as 8-bit ONNX. None of it needs torch."""
