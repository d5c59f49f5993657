"""The mcbc-spark command: options, files, starting Spark, commands."""
