"""Files and frames to tables of times and numbers. Nothing here judges a price."""
