"""The actions that set events, or groups of them, apart."""
