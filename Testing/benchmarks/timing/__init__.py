"""The parts of the speed benchmark. Each gives its rows from `measure(bench)`."""
