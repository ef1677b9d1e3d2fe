import sys


def benchmarks() -> None:
    """List the benchmarks, including those that other packages have added."""
    from highbeam.protocols.catalogue import find_benchmark, installed
    from highbeam.schemas.display import printable
    from highbeam.schemas.errors import InputError

    width = max(map(len, names := sorted(installed())), default=0)
    for name in names:
        try:
            title = find_benchmark(name).title
        except InputError as error:
            title = str(error)
        print(printable(f"{name:<{width}}  {title}"), flush=True)
    # Standard output holds only the list, since programs read it.
    hint = "For a benchmark's inputs and settings, run `highbeam evaluate BENCHMARK --help`."
    print(f"\n{hint}", file=sys.stderr)
