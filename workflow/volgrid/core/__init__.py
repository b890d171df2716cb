"""Small general tools that every other package uses: errors, settings, arrays, times and files."""
