"""The `embeddings` commands, which set up and maintain search by meaning."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from recalletta import config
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


def _probe_dimensions(source: model_files.ModelFiles) -> int:
    """Load and run a model, which proves that it works, and return the length of its vectors."""
    from recalletta.search.embeddings import model

    return model.load(source).dimensions


@group.command()
def setup(
    model: Annotated[
        str | None,
        typer.Argument(
            help=f"A Hugging Face name or a folder. At first, {model_files.DEFAULT_MODEL}."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fetch a model, check that it runs, and save it as the one to use.

    Stored text is then embedded in the background. The command ends by printing what `embeddings
    info` does.
    """
    settings = config.load()
    name = model_files.obtain_model(model or settings.embeddings_model or model_files.DEFAULT_MODEL)
    _probe_dimensions(model_files.find_model(name))
    config.save("embeddings.model", name)
    daemon_control.wake()
    settings = config.load()
    if settings.embeddings_model != name:
        output.print_stderr(
            f"{config.env_variable('embeddings.model')} is set, and overrides this choice."
        )
    _print_info(replace(settings, embeddings_model=name), as_json)


@group.command()
def info(as_json: AsJson = False) -> None:
    """Run the model once, and say which it is and how much is embedded, or why it cannot be used."""
    _print_info(config.load(), as_json)


def _print_info(settings: Config, as_json: bool) -> None:
    """Print the configured model and how much is embedded, or why embeddings cannot be used.

    The model is loaded and run once, to check it.
    """
    facts: Json = {"enabled": False, "model": settings.embeddings_model or None, "problem": None}
    facts |= {"folder": None, "dimensions": None, "vectors": 0, "up_to_date": False}
    try:
        chosen = model_files.configured_model(settings)
        facts |= {"folder": str(chosen.folder), "dimensions": _probe_dimensions(chosen)}
        with Store() as store, vectors.open_vectors(store) as vector_store:
            facts["vectors"] = (
                0
                if vector_store.embedded_sequence(chosen.fingerprint) is None
                else vector_store.count()
            )
            facts |= {"enabled": True, "up_to_date": not vector_store.backlog(chosen.fingerprint)}
    except (model_files.EmbeddingsUnavailable, vectors.UnusableVectors) as error:
        return output.print_result(as_json, facts | {"problem": str(error)}, error.explain())
    if as_json:
        return output.print_json(facts)
    behind = f"the rest is embedded in the background, or now by `{_BOOTSTRAP}`"
    rows = [
        ("Model", f"{facts['model']} ({facts['dimensions']} dimensions)"),
        ("Folder", facts["folder"]),
        ("Vectors", f"{facts['vectors']:,}; {'up to date' if facts['up_to_date'] else behind}"),
    ]
    return output.print_table(rows, ("dim",))


@group.command()
def bootstrap(as_json: AsJson = False) -> None:
    """Embed now all stored text that is not embedded yet. If it is interrupted, its work is kept."""
    _embed_stored_text("check", as_json)


@group.command("rebuild-index")
def rebuild_index(as_json: AsJson = False) -> None:
    """Discard every vector, and embed what is stored again."""
    _embed_stored_text("anew", as_json)


def _embed_stored_text(extent: "Extent", as_json: bool) -> None:
    """Embed stored text with the configured model, and print the number of vectors.

    An `extent` of "check" embeds what is missing or stale, and "anew" discards all vectors first.
    """
    chosen = model_files.configured_model(config.load())
    from recalletta.search.embeddings import backfill

    with Store() as store, output.show_progress("Embedding") as progress:
        count = backfill.embed_pending(store, chosen, extent, progress)
    output.print_result(
        as_json, {"vectors": count}, f"Everything is embedded: {plural(count, 'vector')}."
    )


@group.command()
def verify(as_json: AsJson = False) -> None:
    """Find missing and stale vectors. Exits with 1 if there are any."""
    chosen = model_files.configured_model(config.load())
    with Store() as store, vectors.open_vectors(store) as vector_store:
        report = vector_store.verify(chosen.fingerprint)
    counts = ", ".join(f"{count:,} {name}" for name, count in report._asdict().items())
    output.print_result(as_json, report._asdict(), f"Vectors: {counts}.")
    if report.missing or report.stale:
        raise RecallettaError(
            "The vectors do not match what is stored. Search by words still finds all of it.",
            fix=_BOOTSTRAP,
        )
