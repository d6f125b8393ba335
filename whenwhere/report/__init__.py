"""The HTML report, and the findings that it and the demo open with."""
