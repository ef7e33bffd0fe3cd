"""A stored model as an ONNX file, with its preprocessing inside."""
