"""Price files to bars, and bars to variance series."""
