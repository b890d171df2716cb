"""Static figures. Each section is a module with `draw(findings)`, and runs as one job."""
