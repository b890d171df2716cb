"""The functions of `import volgrid`."""
