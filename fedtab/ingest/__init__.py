"""From a user's files to one typed table: sources, formats, headers, cells and warnings."""
