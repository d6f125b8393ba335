"""Kinds of file that hold rows: delimited text, JSON Lines, Parquet and workbooks.

Each streams batches of text. Beside the fields asked for, a batch has `line`, `problem` (why the
line could not be split into fields) and `skipped`. Zips, XML and JSON documents hold other shapes
than rows, and stream their members, elements and entries.
"""
