"""Volatility forecasting studies: asset x estimator x horizon x model."""
