"""The study file, and the checked `Study` that it stands for. Nothing here reads any prices."""
