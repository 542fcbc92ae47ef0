"""Data files as batches: CSV, TSV, ARFF, JSON Lines and Parquet."""
