"""`asc-index compare`."""

from pathlib import Path
from typing import Annotated

import typer

from asc_index.cli.options import DeviceOption, JsonOption, ModelsOption, print_json
from asc_index.errors import InputError

_AT = "Use the face of {} nearest this pixel, not the largest."


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="A photo.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another.")],
    at_first: Annotated[str | None, typer.Option(metavar="X,Y", help=_AT.format("A"))] = None,
    at_second: Annotated[str | None, typer.Option(metavar="X,Y", help=_AT.format("B"))] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="[default: the best that is at hand]")
    ] = None,
    as_json: JsonOption = False,
    models: ModelsOption = None,
    device: DeviceOption = None,
) -> None:
    """Tell whether two photos show one person. It needs no index.

    \b
    Example:
      asc-index compare 1952.jpg 1984.jpg
    """
    from asc_index.collection import unindexed
    from asc_index.collection.search.query import parse_point

    try:
        here, there = (None if at is None else parse_point(at) for at in (at_first, at_second))
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    result = unindexed.compare(
        first, second, preset, at_first=here, at_second=there, models=models, device=device
    )
    if as_json:
        return print_json(result.to_dict())
    verdict = "Probably the same person" if result.is_match else "Probably different people"
    print(f"{verdict}: a {result.chance:.0%} chance of being one person.")
    boxes = " and ".join(",".join(map(str, box)) for box in result.boxes)
    print(f"Score {result.score:.3f} with the {result.preset} preset, for the faces at {boxes}.")
