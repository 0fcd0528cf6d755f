"""StableHLO as linalg on tensors, by jaxlib's bindings and passes. Only this needs jaxlib."""
