"""Reading CTs and radiographs, and writing results."""
