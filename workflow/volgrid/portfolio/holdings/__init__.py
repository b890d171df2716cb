"""What a portfolio holds: its settings, the reading and checking of its holdings file, and its currencies.

The entry point is `construction.build_portfolio`, which runs when a study's data are loaded.
"""
