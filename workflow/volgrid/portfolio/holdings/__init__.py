"""What a portfolio holds: its settings, its holdings file and the currencies of its positions."""
