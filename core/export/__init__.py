"""A model as SQL or as an ONNX graph, which score raw columns with no Python."""
