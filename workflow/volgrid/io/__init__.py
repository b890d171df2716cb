"""Read users' files and DataFrames into tables of times and numbers. Judging the prices is left to `volgrid.data`.

`reader` is the entry point for prices, and `records` for small tables such as holdings. A price file passes through
these modules in turn:

1. `formats` opens the file as `sheets`, which are grids of cells.
2. `table_head` finds the header among the first rows.
3. `layout` and `column_roles` decide which columns hold the times, the symbols and the prices.
4. `sheet_parser` converts the cells, with `dates`, `clocks` and `numbers`, into a table for each symbol.
5. `reader` joins the tables of several files, and has `unused_columns` examine the columns that were not used.
"""
