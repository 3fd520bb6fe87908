"""Write the weekly Mauna Loa CO2 record, 1958 to 2001, as a CSV file with columns date and co2.

The data are by C. D. Keeling and T. P. Whorf (Scripps Institution of Oceanography). They are in the public domain
and come with statsmodels. Weeks without a measurement have an empty cell.
"""

import argparse

from statsmodels.datasets import co2

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", metavar="OUT.csv")
    out = parser.parse_args().out
    co2.load_pandas().data.to_csv(out, index_label="date")
