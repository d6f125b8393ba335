"""Rules that name the app behind a request of an access log."""
