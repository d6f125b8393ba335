"""The cleaned rows of every input file, which a project keeps after the file itself is gone."""
