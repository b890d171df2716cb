# These rules present the results. Each reads the study's `tables`, and single assets' `scores` where it needs them.
# The pickled study is `ancient`, since every run writes it anew, and each output's key covers what its job reads of it.


# Draw the figures, as PNG and PDF.
rule draw_figures:
    input:
        study=ancient(VOLGRID.file),
        tables=planned_input("tables"),
        scores=planned_input("scores"),
    output:
        figures=report(
            directory(VOLGRID.store / "figures/{key}"), patterns=["figures/{figure}.png"], category="Figures"
        ),
    log:
        VOLGRID.logs / "figures/{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    script:
        "../../scripts/draw_figures.py"


# Write the LaTeX tables for a paper, and a paper.tex that gathers them.
rule write_paper:
    input:
        study=ancient(VOLGRID.file),
        tables=planned_input("tables"),
        scores=planned_input("scores"),
        figures=planned_input("figures"),
    output:
        paper=directory(VOLGRID.store / "paper/{key}"),
    log:
        VOLGRID.logs / "paper/{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    script:
        "../../scripts/write_paper.py"


# Write the interactive report.
rule write_report:
    input:
        study=ancient(VOLGRID.file),
        tables=planned_input("tables"),
        scores=planned_input("scores"),
        figures=planned_input("figures"),
    output:
        page=report(directory(VOLGRID.store / "report/{key}"), patterns=["{page}.html"], category="Report"),
    log:
        VOLGRID.logs / "report/{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    script:
        "../../scripts/write_report.py"
