"""An operator's tables: the load on locations, and the flows between them."""
