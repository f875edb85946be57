"""Describe heads with `transformers`, for benchmark_words.py, and print the seconds of each round.

It needs a Python of its own, since `transformers` holds `tokenizers` at an older version than ours.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def timed_rounds(describe, heads, rounds, workers=1, batch=1):
    """The heads' vectors, and the seconds of each round. One head warms the network first."""
    describe(heads[:1])
    seconds, batches = [], [heads[at : at + batch] for at in range(0, len(heads), batch)]
    for _ in range(rounds):
        start = time.perf_counter()
        with ThreadPoolExecutor(workers) as pool:
            vectors = np.concatenate(list(pool.map(describe, batches)))
        seconds.append(time.perf_counter() - start)
    return vectors, seconds


def main():
    import torch
    from transformers import SiglipVisionConfig, SiglipVisionModel, logging

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("weights", help="the model's folder")
    parser.add_argument("array", help="a .npy file of heads, which their vectors replace")
    for name in ("rounds", "workers", "threads", "batch"):
        parser.add_argument(f"--{name}", type=int, default=1)
    options = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.set_num_threads(options.threads)
    model = SiglipVisionModel.from_pretrained(options.weights, config=SiglipVisionConfig())

    @torch.inference_mode()
    def describe(heads):
        pixels = torch.tensor(heads).permute(0, 3, 1, 2) / 127.5 - 1
        return torch.nn.functional.normalize(model(pixels).pooler_output).numpy()

    heads = np.load(options.array)
    vectors, seconds = timed_rounds(describe, heads, options.rounds, options.workers, options.batch)
    np.save(options.array, vectors)
    print(*seconds)


if __name__ == "__main__":
    main()
