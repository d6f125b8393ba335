"""Releases under differential privacy, and the audit of what they give away."""
