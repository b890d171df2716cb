"""Studies on frames, in memory. The commands, the jobs and `import volgrid` all go through this layer."""
