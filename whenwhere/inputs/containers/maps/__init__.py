"""Files of polygons. Their parsers are given only bytes, so none can open a file or a URL."""
