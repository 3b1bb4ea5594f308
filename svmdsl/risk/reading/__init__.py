"""Reading a model as a risk: once with no data, and then with the data of each fit."""
