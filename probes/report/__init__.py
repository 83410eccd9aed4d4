"""Results as sentences, tables and figures, and their renderers: terminal, HTML and LaTeX."""
