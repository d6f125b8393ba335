"""The tables that need an OpenStreetMap extract."""
