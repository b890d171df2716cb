# `volgrid run` loads this, and so does Snakemake for this Snakefile.
scheduler: greedy                       # the default solver costs more than it saves
keep-going: true                        # one failing job does not stop the others
rerun-triggers: [mtime, software-env]   # code and settings are part of each output's name
nolock: true                            # volgrid holds its own lock, which a killed run cannot leave behind
ignore-incomplete: true                 # volgrid finds unfinished outputs by itself, and makes them again
max-checksum-file-size: 0
