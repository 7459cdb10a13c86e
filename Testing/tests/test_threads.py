from threading import Event, get_ident

import pytest

from xraypose.threads import map_on_cores, run_with_progress

PATIENCE = 30


def test_mapping_keeps_the_order_and_passes_errors_on():
    assert map_on_cores(lambda n: n * n, range(50)) == [n * n for n in range(50)]
    with pytest.raises(ZeroDivisionError):
        map_on_cores(lambda n: 1 / n, [1, 0, 2])


def test_mapped_work_may_map_again():
    sums = map_on_cores(lambda n: sum(map_on_cores(abs, [-n, n, 1])), range(20))
    assert sums == [2 * n + 1 for n in range(20)]


def test_progress_comes_on_the_callers_thread_while_the_work_is_silent_and_never_goes_back():
    calls, heard_thrice = [], Event()

    def progress(done, step):
        calls.append((get_ident(), done, step))
        if [step for _, _, step in calls].count("Waiting") == 3:
            heard_thrice.set()

    def work(report):
        report(0.6, "Working")
        report(0.2, "Waiting")
        return heard_thrice.wait(PATIENCE)

    assert run_with_progress(work, progress) is True
    threads, shares, _ = zip(*calls, strict=True)
    assert set(threads) == {get_ident()}
    assert list(shares) == sorted(shares)
    assert set(shares) == {0, 0.6, 1}


def test_raising_in_the_callback_stops_the_work():
    finished = Event()

    def work(report):
        for _ in range(100 * PATIENCE):
            report(0.5, "Working")
            finished.wait(0.01)
        finished.set()

    def cancel(done, step):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_with_progress(work, cancel)
    assert not finished.is_set()


@pytest.mark.parametrize("progress", [None, lambda done, step: None])
def test_an_error_in_the_work_reaches_the_caller(progress):
    with pytest.raises(ZeroDivisionError):
        run_with_progress(lambda report: 1 / 0, progress)
