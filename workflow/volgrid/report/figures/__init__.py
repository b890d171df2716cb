"""The static figures of a study, drawn with matplotlib and seaborn. `gallery` is the entry point.

Those libraries take a second to import, so other packages import these modules only when they draw. The exception is
`saved_figures`, which needs neither.
"""
