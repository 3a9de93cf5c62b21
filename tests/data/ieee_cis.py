"""A simulated file with the header of IEEE-CIS."""

import numpy as np
import pandas as pd


def write(folder, n_rows):
    def run(prefix, count):
        return [f"{prefix}{i}" for i in range(1, count + 1)]

    names = ["TransactionID", "isFraud", "TransactionDT", "TransactionAmt", "ProductCD", *run("card", 6)]
    names += [*run("addr", 2), *run("dist", 2), "P_emaildomain", "R_emaildomain"]
    names += [*run("C", 14), *run("D", 15), *run("M", 9), *run("V", 339)]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.poisson(1, (n_rows, len(names))).astype(float), columns=names)
    table = table.mask(rng.random(table.shape) < 0.3)
    table["TransactionID"], table["TransactionDT"] = 2_987_000 + table.index, 86_400 + 25 * table.index
    table["isFraud"] = (rng.random(n_rows) < 0.1).astype(int)
    for name in ["ProductCD", "card4", "card6", "P_emaildomain", "R_emaildomain", *run("M", 9)]:
        table[name] = rng.choice(["M0", "M1", ""] if name == "M4" else ["T", "F", ""], n_rows)
    table.to_csv(folder / "train_transaction.csv", index=False)
