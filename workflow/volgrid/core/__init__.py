"""General tools that every other package uses: errors, settings, arrays, times, files and robust statistics."""
