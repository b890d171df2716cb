"""The built-in network kinds: `rnn`, `lstm`, `gru`, `cnn_lstm`, `transformer` and `patchtst`.

Each adds its own settings to `Network`, and an encoder from the input sequences to a vector of features. The Keras code
is in `layers`, which is imported only inside `encode`, so that reading a study does not load TensorFlow.
"""

from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from volgrid.models.networks.kinds import Network
from volgrid.works import Work

ELMAN = Work("Elman, J. L.", 1990, "Finding structure in time", "Cognitive Science", 14, "179-211")
LSTM = Work("Hochreiter, S. and Schmidhuber, J.", 1997, "Long short-term memory", "Neural Computation", 9, "1735-1780")
GRU = Work(
    "Cho, K. and van Merriënboer, B. and Gulcehre, C. and Bahdanau, D. and Bougares, F. and Schwenk, H. and Bengio, Y.",
    2014,
    "Learning phrase representations using RNN encoder-decoder for statistical machine translation",
    "Proceedings of the 2014 Conference on Empirical Methods in Natural Language Processing",
    pages="1724-1734",
    kind="inproceedings",
)
TRANSFORMER = Work(
    "Vaswani, A. and Shazeer, N. and Parmar, N. and Uszkoreit, J. and Jones, L. "
    "and Gomez, A. N. and Kaiser, Ł. and Polosukhin, I.",
    2017,
    "Attention is all you need",
    "Advances in Neural Information Processing Systems",
    30,
    kind="inproceedings",
)
PATCHTST = Work(
    "Nie, Y. and Nguyen, N. H. and Sinthong, P. and Kalagnanam, J.",
    2023,
    "A time series is worth 64 words: Long-term forecasting with Transformers",
    "International Conference on Learning Representations",
    kind="inproceedings",
)


class Lstm(Network):
    """A long short-term memory network.

        memory' = forget * memory + input * tanh(W [x, state]), and state' = output * tanh(memory')

    x is one period's inputs. Each of the gates forget, input and output is a sigmoid of a linear function of x and the
    state. The features are the state at the origin.
    """

    cited_works = (LSTM,)
    # The name of the recurrent layer's class in Keras.
    layer_class: ClassVar[str] = "LSTM"

    units: int = Field(default=16, ge=1, le=1024, description="Units in each recurrent layer.")
    layers: int = Field(default=1, ge=1, le=8, description="Recurrent layers.")

    def encode(self, sequences: Any) -> Any:
        from volgrid.models.networks.layers import recurrent_encoder

        return recurrent_encoder(sequences, self.layer_class, self.units, self.layers)


class Rnn(Lstm):
    """A plain recurrent network with tanh units.

    state' = tanh(W [x, state] + b), where x is one period's inputs.
    """

    cited_works = (ELMAN,)
    layer_class = "SimpleRNN"


class Gru(Lstm):
    """A gated recurrent network.

        state' = update * state + (1 - update) * tanh(W x + reset * U state)

    x is one period's inputs. The gates update and reset are sigmoids of linear functions of x and the state.
    """

    cited_works = (GRU,)
    layer_class = "GRU"


class CnnLstm(Lstm):
    """A causal convolution and pooling, then an LSTM.

    features = LSTM(mean_pool(relu(convolution(sequences))))
    """

    filters: int = Field(default=8, ge=1, le=1024, description="Convolution filters.")
    kernel: int = Field(default=5, ge=1, description="Periods that a filter spans.")
    pool: int = Field(default=2, ge=1, le=3, description="Periods averaged after the convolution.")

    def encode(self, sequences: Any) -> Any:
        from volgrid.models.networks.layers import convolve_and_pool

        return super().encode(convolve_and_pool(sequences, self.filters, self.kernel, self.pool))


class Attention(Network):
    """The settings that the two Transformer models share."""

    width: int = Field(default=8, ge=1, le=1024, description="The size of a token.")
    heads: int = Field(default=2, ge=1, description="Attention heads; they must divide the width.")
    blocks: int = Field(default=2, ge=1, le=12, description="Encoder blocks.")

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide width ({self.width})")
        return self


class Transformer(Attention):
    """A Transformer encoder over single periods, read out at the last one.

    Each block is x = x + attention(norm(x)), and then x = x + feed_forward(norm(x)). A token x is one period.
    """

    cited_works = (TRANSFORMER,)

    refit_epochs: int = Field(default=1, ge=0, description="The most epochs of a refit that continues.")

    def encode(self, sequences: Any) -> Any:
        from volgrid.models.networks.layers import transformer_encoder

        return transformer_encoder(sequences, self.width, self.heads, self.blocks, all_tokens=False)


class PatchTst(Attention):
    """A Transformer network that reads the recent history in short, overlapping patches.

    Its blocks are those of `Transformer`, but a token is a patch of periods, and the features are all the tokens.
    """

    cited_works = (PATCHTST,)

    patch: int = Field(default=16, ge=1, description="Periods in a patch.")
    stride: int = Field(default=8, ge=1, description="Periods from one patch to the next.")

    @model_validator(mode="after")
    def _check_patch(self) -> Self:
        if self.patch > self.lookback:
            raise ValueError(f"patch ({self.patch}) must not exceed lookback ({self.lookback})")
        return self

    def encode(self, sequences: Any) -> Any:
        from volgrid.models.networks.layers import patches, transformer_encoder

        tokens = patches(sequences, self.patch, self.stride)
        return transformer_encoder(tokens, self.width, self.heads, self.blocks, all_tokens=True)
