"""The usual load of each location, and the forecast and anomalies that follow from it."""
