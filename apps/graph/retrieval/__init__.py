"""Reading the graph as one caller may. Start from `questions`; its results are in `results`."""
