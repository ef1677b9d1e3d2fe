def benchmarks() -> None:
    """List the benchmarks, with those that other packages have added."""
    from highbeam.protocols.catalogue import find_benchmark, installed
    from highbeam.schemas.display import printable
    from highbeam.schemas.errors import InputError

    width = max(map(len, names := sorted(installed())), default=0)
    for name in names:
        try:
            title = find_benchmark(name).title
        except InputError as error:
            title = str(error)
        print(printable(f"{name:<{width}}  {title}"))
