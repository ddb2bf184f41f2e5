"""Results as pages: in HTML, for a browser or a notebook, and in LaTeX."""
