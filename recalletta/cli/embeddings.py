"""`embeddings`: setting up and looking after search by meaning."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from recalletta import config as settings
from recalletta.actions import daemon_control
from recalletta.cli import output
from recalletta.cli.options import AsJson
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Json
from recalletta.search.embeddings import model_files, vectors
from recalletta.store.database import Store
from recalletta.text import plural

if TYPE_CHECKING:
    from recalletta.search.embeddings.backfill import Extent

_BOOTSTRAP = "recalletta embeddings bootstrap"

app = typer.Typer()
group = typer.Typer(help="Search by meaning too, with a local model.", no_args_is_help=True)
app.add_typer(group, name="embeddings")


def _dimensions(found: model_files.Source) -> int:
    """Runs the model, which proves that it works."""
    from recalletta.search.embeddings import model

    return model.load(found).dimensions


@group.command()
def setup(
    model: Annotated[
        str | None,
        typer.Argument(help=f"A Hugging Face name or a folder. At first, {model_files.DEFAULT}."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fetch a model and start using it."""
    config = settings.load()
    name = model_files.obtain(model or config.embeddings_model or model_files.DEFAULT)
    _dimensions(model_files.find(name))
    settings.save("embeddings.model", name)
    daemon_control.wake()
    if (config := settings.load()).embeddings_model != name:
        output.note(f"{settings.variable('embeddings.model')} is set, and overrides this choice.")
    _show(replace(config, embeddings_model=name), as_json)


@group.command()
def info(as_json: AsJson = False) -> None:
    """Say whether embeddings are in use, and how far they have got."""
    _show(settings.load(), as_json)


def _show(config: Config, as_json: bool) -> None:
    facts: Json = {"enabled": False, "model": config.embeddings_model or None, "problem": None}
    facts |= {"folder": None, "dimensions": None, "vectors": 0, "up_to_date": False}
    try:
        chosen = model_files.chosen(config)
        facts |= {"folder": str(chosen.folder), "dimensions": _dimensions(chosen)}
        with Store() as store, vectors.opened(store) as held:
            facts["vectors"] = 0 if held.reached(chosen.fingerprint) is None else held.count()
            facts |= {"enabled": True, "up_to_date": not held.backlog(chosen.fingerprint)}
    except (model_files.Unavailable, vectors.UnusableVectors) as error:
        return output.result(as_json, facts | {"problem": str(error)}, error.explain())
    if as_json:
        return output.as_json(facts)
    behind = f"the rest is embedded in the background, or now by `{_BOOTSTRAP}`"
    rows = [
        ("Model", f"{facts['model']} ({facts['dimensions']} dimensions)"),
        ("Folder", facts["folder"]),
        ("Vectors", f"{facts['vectors']:,}; {'up to date' if facts['up_to_date'] else behind}"),
    ]
    return output.table(rows, ("dim",))


@group.command()
def bootstrap(as_json: AsJson = False) -> None:
    """Embed what is stored now. If it is interrupted, what was done is kept."""
    _fill("check", as_json)


@group.command("rebuild-index")
def rebuild_index(as_json: AsJson = False) -> None:
    """Discard every vector, and embed what is stored again."""
    _fill("anew", as_json)


def _fill(extent: "Extent", as_json: bool) -> None:
    chosen = model_files.chosen(settings.load())
    from recalletta.search.embeddings import backfill

    with Store() as store, output.progress("Embedding") as progress:
        count = backfill.fill(store, chosen, extent, progress)
    output.result(
        as_json, {"vectors": count}, f"Everything is embedded: {plural(count, 'vector')}."
    )


@group.command()
def verify(as_json: AsJson = False) -> None:
    """Find missing and stale vectors. Exits with 1 if there are any."""
    chosen = model_files.chosen(settings.load())
    with Store() as store, vectors.opened(store) as held:
        report = held.verify(chosen.fingerprint)
    counts = ", ".join(f"{count:,} {name}" for name, count in report._asdict().items())
    output.result(as_json, report._asdict(), f"Vectors: {counts}.")
    if report.missing or report.stale:
        raise RecallettaError(
            "The vectors do not match what is stored. Search by words still finds all of it.",
            fix=_BOOTSTRAP,
        )
