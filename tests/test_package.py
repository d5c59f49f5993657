import subprocess
import sys

import mcbc_spark


def test_importing_the_package_does_not_import_pyspark():
    program = "import sys, mcbc_spark; sys.exit('pyspark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_every_public_name_is_there():
    assert [getattr(mcbc_spark, name).__name__ for name in mcbc_spark.__all__] == mcbc_spark.__all__
