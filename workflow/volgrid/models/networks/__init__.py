"""Neural networks. Only `layers` and `trainer` import TensorFlow."""
