"""The results of an analysis as plain values, and the words and tables that present them."""
