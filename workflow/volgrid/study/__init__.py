"""The study file, and the checked settings that it stands for."""
