"""`mcbc-spark check` for spark-submit, with the same arguments."""

import sys

from mcbc_spark.cli.main import main

# Databricks counts any SystemExit as a failure, even with status 0.
if __name__ == "__main__" and (status := main(["check", *sys.argv[1:]])):
    sys.exit(status)
