"""Neural networks. The settings in `kinds` load without TensorFlow, which only a fit imports."""
