"""One study, from its files to its tables. Python, the commands and the jobs all go through this layer."""
