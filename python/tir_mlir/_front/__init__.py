"""What TVMScript and te share: typed expressions, and the MLIR text that they become."""
