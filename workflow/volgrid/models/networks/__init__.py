"""The Keras networks that forecast one asset: recurrent, convolutional and Transformer models.

`kinds` and `architectures` hold their settings, and load without TensorFlow, which only a fit or a forecast imports.
"""
