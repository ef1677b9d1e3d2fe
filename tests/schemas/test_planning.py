from highbeam.schemas.planning import Round, after, resolve, together


def counting(rounds, tasks, so_far=()):
    """A plan whose value lists the results of each of its rounds."""
    if not rounds:
        return list(so_far)
    return Round(
        [lambda task=task: (rounds, task) for task in range(tasks)],
        lambda results: counting(rounds - 1, tasks, [*so_far, results]),
    )


def test_a_value_needs_no_round():
    assert together(1, after(2, lambda two: two * 10), then=lambda *both: both) == (1, 20)


def test_after_waits_for_the_last_round_and_may_begin_another_plan():
    chained = after(counting(2, 1), lambda first: counting(1, 2, first))
    assert resolve(chained) == [[(2, 0)], [(1, 0)], [(1, 0), (1, 1)]]


def test_plans_share_rounds_and_each_gets_its_own_results():
    parts = counting(2, 2), "known", counting(1, 0), counting(1, 3)
    pending, widths = together(*parts, then=lambda *values: values), []
    while isinstance(pending, Round):
        widths.append(len(pending.tasks))
        pending = pending.then([task() for task in pending.tasks])

    assert widths == [5, 2]
    assert pending == tuple(map(resolve, parts))
