import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stackelberg.sweeps.running.job_queue import TRIES, JobQueue


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 60), st.sampled_from([1, 7, 1024])), min_size=1, max_size=4),
    st.integers(1, 5),
    st.sets(st.integers(0, 60), max_size=3),
    st.randoms(use_true_random=True),
)
def test_every_run_ends_once_and_only_deadly_ones_fail(shapes, workers, deadly, random):
    sizes = [size for _, size in shapes]
    queue = JobQueue({i: np.arange(count) for i, (count, _) in enumerate(shapes)}, sizes)
    queue.spread(workers)
    done, failed, alone, running = [], [], [], []
    while queue or running:
        while queue and len(running) < workers:
            running.append(queue.take())
        job = running.pop(random.randrange(len(running)))
        runs = [(job.setting, seed) for seed in job.seeds.tolist()]
        assert sizes[job.setting] == 1 or len(runs) <= sizes[job.setting]
        if deadly & set(job.seeds.tolist()):
            alone += runs * (len(runs) == 1)
            failed += runs * (not queue.retry(job))
        else:
            count = random.randint(1, len(runs)) if sizes[job.setting] == 1 else len(runs)
            queue.finish(job, count)
            done += runs[:count]
    every = [(i, seed) for i, (count, _) in enumerate(shapes) for seed in range(count)]
    assert sorted(done) == [run for run in every if run[1] not in deadly]
    assert sorted(failed) == [run for run in every if run[1] in deadly]
    assert sorted(alone) == sorted(failed * TRIES)
    assert queue.waiting == 0


def test_only_the_batch_that_would_leave_a_worker_idle_is_cut():
    queue = JobQueue(dict.fromkeys(range(3), np.arange(256)), [1024] * 3)
    queue.spread(2)
    assert [len(queue.take().seeds) for _ in range(4)] == [256, 256, 128, 128]
