"""Language models behind one interface. Only `huggingface` knows torch."""
