"""The project folder, the warehouse and the compute back end."""
