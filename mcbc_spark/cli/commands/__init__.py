"""One module a command. Each has `run(spark, settings)`, which reads, calls the library and writes."""
