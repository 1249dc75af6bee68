"""CTC models of letters or word pieces: in ONNX, from Hugging Face, or as saved scores."""
