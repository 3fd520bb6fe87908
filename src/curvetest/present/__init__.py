"""What results are made of, and their text, HTML and plots. Nothing here knows a question."""
