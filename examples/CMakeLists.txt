# Each example is compiled here and run by a test.
