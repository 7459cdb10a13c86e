"""Other programs' camera formats, one to a file. docs/other-tools.md describes them."""
