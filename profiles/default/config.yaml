# Snakemake loads this for every run, on a workstation or a cluster.
scheduler: greedy           # the default solver costs more than it saves
keep-going: true            # one failing model does not stop the others
rerun-triggers: [mtime]     # code and settings are part of each output's name
nolock: true                # volgrid holds its own lock, which a killed run cannot leave behind
ignore-incomplete: true     # outputs appear by atomic rename, so a file that exists is whole
max-checksum-file-size: 0
