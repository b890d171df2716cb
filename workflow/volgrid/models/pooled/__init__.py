"""The model `pooled`: one small neural network for all assets, which ships with trained weights.

`asset_inputs`, `day_inputs` and `market_inputs` compute what the network sees, and `network` defines it. `examples`
draws its training data, `adam` trains it, and `vintages` makes and stores the pretrained weights. `pooled_model` is the
model that a study runs.
"""
