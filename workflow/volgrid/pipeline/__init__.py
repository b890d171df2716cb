"""A study to jobs: what to compute, where it goes and when it is out of date."""
