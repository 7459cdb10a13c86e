"""Between MRML nodes and xraypose. Nothing here needs Qt, a main window or a view."""
