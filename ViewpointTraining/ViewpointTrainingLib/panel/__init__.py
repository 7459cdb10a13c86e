"""The widgets. They keep no state of their own."""
