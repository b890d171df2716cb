"""The model `pooled`: one pretrained neural network for all assets."""
