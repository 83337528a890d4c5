"""Each epoch's evaluation starts a Pool and never closes it, so its workers live as long as the
evaluation is kept."""

import difflib
import multiprocessing
import random
import sys
import time


def similarity(pair):
    return difflib.SequenceMatcher(None, *pair).ratio()


class Evaluation:
    def __init__(self, pairs):
        self.pool = multiprocessing.Pool(2)
        self.score = sum(self.pool.map(similarity, pairs)) / len(pairs)
        if sys.argv[1] == "fixed":
            self.pool.close()  # BLAME
            self.pool.join()
            del self.pool  # a closed Pool still holds its pipes and locks


def transcript():
    return "".join(random.choices("abcdefgh ", k=40))


if __name__ == "__main__":
    evaluations = []
    for _ in range(30):
        time.sleep(0.25)  # the epoch's training
        evaluations.append(Evaluation([(transcript(), transcript()) for _ in range(32)]))
    print(f"best score {max(each.score for each in evaluations):.3f}")
