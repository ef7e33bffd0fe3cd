"""Paillier against python-paillier and against plain sums."""

import math
import os
import select
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing

import numpy as np
import phe
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.errors import FedtabError
from fedtab.layout import PACKAGE
from fedtab.trees.vertical.paillier import pairs
from fedtab.trees.vertical.paillier.keys import PrivateKey, draw_prime
from fedtab.trees.vertical.paillier.pool import Pool

SECRET = (*draw_prime(256), *draw_prime(256))
MODULUS = SECRET[0] * SECRET[2]
QUICK = settings(max_examples=40, derandomize=True, deadline=None)


@QUICK
@given(st.integers(-(2**500), 2**500), st.integers(0, 2**500))
def test_another_library_reads_our_ciphertexts_and_we_read_its(first, second):
    ours, public = PrivateKey(*SECRET), phe.PaillierPublicKey(MODULUS)
    theirs = phe.PaillierPrivateKey(public, SECRET[0], SECRET[2])
    assert theirs.raw_decrypt(int(ours.encrypt(first))) == first % MODULUS
    assert ours.decrypt(public.raw_encrypt(second)) == second
    product = ours.public.refresh(ours.encrypt(first) * public.raw_encrypt(second))
    assert theirs.raw_decrypt(int(product)) == (first + second) % MODULUS


@pytest.mark.parametrize("bits", [128, 132, 256])
def test_keys_are_new_and_have_their_full_length(bits):
    primes = [draw_prime(bits)[0] for _ in range(10)]
    assert len(set(primes)) == 10
    assert all(phe.util.is_prime(prime) for prime in primes)
    assert (min(primes) ** 2).bit_length() == (max(primes) ** 2).bit_length() == 2 * bits


def test_the_root_of_a_prime_is_primitive():
    for _ in range(20):
        prime, root = draw_prime(36)
        rest, factors = prime - 1, set()
        while rest > 1:
            factor = next((d for d in range(2, math.isqrt(rest) + 1) if rest % d == 0), rest)
            rest, factors = rest // factor, factors | {factor}
        assert all(pow(root, (prime - 1) // factor, prime) != 1 for factor in factors)


def test_ciphertexts_are_distributed_as_the_textbooks():
    p, q, n = 11, 13, 143
    key = PrivateKey(p, 2, q, 2)
    textbook = {(1 + 5 * n) * pow(r, n, n * n) % (n * n) for r in range(n) if math.gcd(r, n) == 1}
    drawn = Counter(int(key.encrypt(5)) for _ in range(200 * len(textbook)))
    assert drawn.keys() == textbook
    assert 100 < min(drawn.values()) <= max(drawn.values()) < 320  # 7 standard deviations


@QUICK
@given(st.lists(st.lists(st.integers(0, 5), max_size=4), max_size=12), st.integers(0, 99))
def test_packed_sums_are_the_plain_ones(groups, seed):
    plain = np.random.default_rng(seed).integers([-(2**61), 0], 2**61, (6, 2))
    members = np.array([member for group in groups for member in group], np.uint32)
    sizes = np.array([len(group) for group in groups], np.int64)
    packed = pairs.add(MODULUS, pairs.encrypt(SECRET, plain), members, sizes)
    assert len(packed) == math.ceil(len(groups) / 4)
    sums = pairs.decrypt(SECRET, packed)
    assert sums[: len(groups)].tolist() == [plain[group].sum(axis=0).tolist() for group in groups]
    assert not sums[len(groups) :].any()


@pytest.mark.parametrize("order", [1, -1])
def test_a_slot_holds_the_extremes_of_int64(order):
    low, high = -(2**63) + 1, 2**63 - 1
    plain = np.array([[low, 0], [high, high], [-1, high], [0, 0], [low, high]] * 4)[::order]
    ones = np.ones(len(plain), np.int64)
    packed = pairs.add(MODULUS, pairs.encrypt(SECRET, plain), np.arange(len(plain)), ones)
    np.testing.assert_array_equal(pairs.decrypt(SECRET, packed), plain)


def test_a_sum_does_not_show_which_ciphertexts_made_it():
    task = (MODULUS, pairs.encrypt(SECRET, np.array([[1, 1]])), np.array([0]), np.array([1]))
    assert len({task[1].tobytes(), pairs.add(*task).tobytes(), pairs.add(*task).tobytes()}) == 3


def test_workers_share_the_work_and_a_lost_one_is_reported():
    plain = np.arange(60).reshape(30, 2)
    with closing(Pool(2)) as pool:
        ciphertexts = pool.encrypt(SECRET, plain)
        for count in (0, 1, 5, 30):
            packed = pool.add(MODULUS, ciphertexts, np.arange(count), np.ones(count, np.int64))
            np.testing.assert_array_equal(pool.decrypt(SECRET, packed)[:count], plain[:count])
        assert pool.peak_mb > 0
        workers = [worker._process for worker in pool._workers]
        workers[0].kill()
        with pytest.raises(FedtabError, match="status -9"):
            pool.encrypt(SECRET, plain)
    assert [worker.poll() for worker in workers] == [-9, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="waits for a process that is not its child")
def test_a_busy_worker_ends_when_its_job_is_killed():
    script = """
import numpy as np
from fedtab.trees.vertical.paillier import pool
def name_workers(_):
    print(*(w._process.pid for w in busy._workers), flush=True)
    input()
pool.ChildProcess.receive = name_workers
busy, sums = pool.Pool(2), 10**6  # most of an hour's work
busy.add(2**4095 + 1, np.ones((1, 1024), np.uint8), np.zeros(sums, int), np.ones(sums, int))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=PACKAGE.parent, **pipes) as job:
        workers = [os.pidfd_open(int(pid)) for pid in job.stdout.readline().split()]
        job.kill()
    lingering = [worker for worker in workers if not select.select([worker], [], [], 60)[0]]
    for worker in lingering:
        signal.pidfd_send_signal(worker, signal.SIGKILL)
    for worker in workers:
        os.close(worker)
    assert (len(workers), lingering) == (2, [])
