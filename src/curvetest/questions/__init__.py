"""One file per question: `assess` finds the numbers, `describe` turns one series into a result."""
