"""Static figures. Each section is a module with `draw(findings)`, and runs as one job."""

SECTIONS = ("accuracy", "significance", "forecasts", "diagnostics", "attribution")
