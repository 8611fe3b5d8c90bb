"""Reading and writing CSV, Excel, Parquet and JSON Lines, as people save them."""
