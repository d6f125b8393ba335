"""`whenwhere init`: settings proposed from a look at the user's files."""
