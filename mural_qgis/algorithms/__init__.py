"""Processing algorithms, each of which runs one engine command."""
