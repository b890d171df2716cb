"""Builds report.html, the interactive report: one HTML file that needs no network.

Start at `rendering.render_page`. `views` lays out the tabs and their panels, `page_tables` and `charts` supply their
data, and `payloads` compresses those into the page. The HTML, CSS and JavaScript are in `report/templates`.
"""
