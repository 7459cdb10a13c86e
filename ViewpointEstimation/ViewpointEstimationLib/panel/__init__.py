"""The widgets of the module. Every number that they show or change comes from the logic."""
