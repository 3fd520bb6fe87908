"""The methods of Benavoli & Mangili (2015) and of Salomond."""
