"""Tables in: the reader, datasets, simulators, periods and preprocessing."""
