"""Finding tools by words: BM25F over an FTS5 table and, with the `embeddings` extra, a sentence model beside it."""
